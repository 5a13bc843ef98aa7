import { SECOND } from '../../../src/core/time';
import { credential, dropCredential } from '../state/credential';

const TIMEOUT_MS = 15 * SECOND;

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
export async function call<T>(
  method: string,
  path: string,
  body?: object,
  signal?: AbortSignal,
  headers = {},
): Promise<T> {
  const { key } = credential.value;
  const timeout = AbortSignal.timeout(TIMEOUT_MS);
  const response = await fetch(`v1/${path}`, {
    method,
    signal: signal ? AbortSignal.any([signal, timeout]) : timeout,
    headers: { authorization: `Bearer ${key}`, ...(body && { 'content-type': 'application/json' }), ...headers },
    body: body && JSON.stringify(body),
  }).catch(() => {
    const what = timeout.aborted ? 'The server did not answer within 15 seconds.' : 'The server does not answer.';
    throw new ApiError(
      `${what} ${signal ? 'Check your connection.' : 'It may have done this all the same, so look before you repeat it.'}`,
    );
  });
  if (response.ok) return response.status === 204 ? (undefined as T) : response.json();

  // A late refusal of an earlier key says nothing of the one in use now.
  if (response.status === 401 && credential.value.key === key) dropCredential();
  const problem: { detail?: string } | undefined = await response.json().catch(() => undefined);
  throw new ApiError(problem?.detail ?? `The server answered ${response.status}. Try again shortly.`, response.status);
}

export function get<T>(path: string, signal: AbortSignal): Promise<T> {
  return call('GET', path, undefined, signal);
}
