export const API_KEY = 'test-api-key-0123456789abcdef';
export const ENCRYPTION_KEY = 'test-encryption-key-0123456789abcdef';
export const SIGNING_SECRET = 'whsec_dGVzdC1zaWduaW5nLXNlY3JldC0wMTIzNDU2Nzg5';

export const DELIVERIES = '/v1/webhooks/deliveries';
export const ENDPOINTS = '/v1/webhooks/endpoints';

/** Calls the REST API. A string body is sent as it is. */
export function restClient(baseUrl: string, key = API_KEY) {
  return async (method: string, path: string, body?: unknown, headers: Record<string, string> = {}) => {
    const response = await fetch(baseUrl + path, {
      method,
      headers: { authorization: `Bearer ${key}`, 'content-type': 'application/json', ...headers },
      body: typeof body === 'string' || body === undefined ? body : JSON.stringify(body),
    });
    const text = await response.text();
    const isJson = response.headers.get('content-type')?.includes('json');
    return { status: response.status, headers: response.headers, text, body: isJson ? JSON.parse(text) : undefined };
  };
}
