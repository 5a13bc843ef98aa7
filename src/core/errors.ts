/** Every error code, with the HTTP status that REST gives it. The SDK and the CLI report the same codes. */
export const ERROR_STATUS = {
  invalid_request: 400,
  unauthorized: 401,
  forbidden: 403,
  not_found: 404,
  idempotency_conflict: 409,
  invalid_state: 409,
  erased: 410,
  payload_too_large: 413,
  unsupported_media_type: 415,
  rate_limited: 429,
  headers_too_large: 431,
  internal_error: 500,
  invalid_settings: 500,
  overloaded: 503,
  temporal_unavailable: 503,
  worker_unavailable: 503,
  database_unavailable: 503,
  api_unavailable: 503,
} as const;

export type ErrorCode = keyof typeof ERROR_STATUS;

/** Programs branch on `code`; the message names the cause and the next step. */
export class PostriderError extends Error {
  override readonly name = 'PostriderError';
  /** When a repeat is likely to work, if that is known. */
  readonly retryAfterMs?: number;

  constructor(
    readonly code: ErrorCode,
    message: string,
    options?: ErrorOptions & { retryAfterMs?: number },
  ) {
    super(message, options);
    this.retryAfterMs = options?.retryAfterMs;
  }
}

export function isErrorCode(code: unknown): code is ErrorCode {
  return typeof code === 'string' && Object.hasOwn(ERROR_STATUS, code);
}

export function hasCode(error: unknown, code: ErrorCode): boolean {
  return error instanceof PostriderError && error.code === code;
}

/** The fault is in what was asked, and the same call would fail again. */
export function isRefusal(error: unknown): error is PostriderError {
  return error instanceof PostriderError && ERROR_STATUS[error.code] < 500;
}

/** Something that Postrider needs is away, and the same call may work later. */
export function isOutage(error: unknown): error is PostriderError {
  return error instanceof PostriderError && ERROR_STATUS[error.code] === 503;
}

export function invalidField(field: string, problem: string): PostriderError {
  return new PostriderError('invalid_request', `${field}: ${problem}`);
}

export function notFound(what: string, id: string): PostriderError {
  return new PostriderError('not_found', `There is no ${what} with the id ${quote(id)}. Check the id.`);
}

export function idempotencyConflict(id: string): PostriderError {
  return new PostriderError(
    'idempotency_conflict',
    `idempotencyKey: already used for ${id} with different content. Repeat that request, or use a new key.`,
  );
}

export function erased(id: string): PostriderError {
  return new PostriderError('erased', `${id} has been erased, and is not sent. To send something new, use a new key.`);
}

/** Says which item of a batch an error is about, as in `deliveries.17.url`. */
export function atPlace(place: string, error: unknown): unknown {
  if (!(error instanceof PostriderError)) return error;
  const message = error.message.replace(/^request: /, '');
  return new PostriderError(error.code, `${place}${/^[^\s:]+: /.test(message) ? '.' : ': '}${message}`);
}

/** Makes something of each item, and names the place of the first that fails. */
export function eachAt<T, R>(name: string, items: T[], make: (item: T, index: number) => R, offset = 0): R[] {
  return items.map((item, index) => {
    try {
      return make(item, index);
    } catch (error) {
      throw atPlace(`${name}.${offset + index}`, error);
    }
  });
}

/** A user's text as it appears inside a message: quoted, escaped and short. */
export function quote(text: string): string {
  return JSON.stringify(text.length > 80 ? `${text.slice(0, 80)}…` : text);
}

export function messageOf(error: unknown): string {
  if (!(error instanceof Error)) return String(error);
  // A failed connection to a name with several addresses has an empty message and only a code.
  return error.message || String((error as { code?: unknown }).code ?? error.name);
}
