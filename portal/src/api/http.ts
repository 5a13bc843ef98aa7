import { credential, signOut } from '../state/credential';

class ApiError extends Error {
  constructor(
    message: string,
    readonly status?: number,
  ) {
    super(message);
  }
}

export function isNotFound(error: unknown): boolean {
  return error instanceof ApiError && error.status === 404;
}

/** Calls the REST API. Paths are relative to the portal's own address. */
export async function call<T>(method: string, path: string, body?: object, signal?: AbortSignal): Promise<T> {
  const { key } = credential.value;
  const response = await fetch(`v1/${path}`, {
    method,
    signal,
    headers: { authorization: `Bearer ${key}`, ...(body && { 'content-type': 'application/json' }) },
    body: body && JSON.stringify(body),
  }).catch(() => {
    throw new ApiError('The server does not answer. Check your connection, and that Postrider is running.');
  });
  if (response.ok) return response.status === 204 ? (undefined as T) : response.json();

  // A late refusal of an earlier key says nothing of the one in use now.
  if (response.status === 401 && credential.value.key === key) signOut({ wasRefused: true });
  const problem: { detail?: string } | undefined = await response.json().catch(() => undefined);
  throw new ApiError(problem?.detail ?? `The server answered ${response.status}. Try again shortly.`, response.status);
}

export function get<T>(path: string, signal: AbortSignal): Promise<T> {
  return call('GET', path, undefined, signal);
}
