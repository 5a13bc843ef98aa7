import type { AttemptError, AttemptErrorCode } from '../core/delivery';
import { messageOf } from '../core/errors';

/** A failure whose cause is known where it happens. */
export class SendError extends Error {
  constructor(
    readonly code: AttemptErrorCode,
    message: string,
    options?: ErrorOptions,
  ) {
    super(message, options);
  }
}

const RESET: AttemptError = { code: 'reset', message: 'The receiver closed the connection before it had answered.' };
const UNREACHABLE: AttemptError = { code: 'unreachable', message: "There is no route to the receiver's address." };

const BY_SYSTEM_CODE: Record<string, AttemptError> = {
  ECONNREFUSED: { code: 'refused', message: 'The connection was refused: nothing is listening at that address.' },
  ECONNRESET: RESET,
  EPIPE: RESET,
  UND_ERR_SOCKET: RESET,
  UND_ERR_RES_CONTENT_LENGTH_MISMATCH: RESET,
  EHOSTUNREACH: UNREACHABLE,
  ENETUNREACH: UNREACHABLE,
  ETIMEDOUT: { code: 'timeout', message: 'The connection timed out.' },
  UND_ERR_HEADERS_OVERFLOW: { code: 'protocol', message: "The answer's headers are too large: over 64 KiB." },
};

/** This machine is out of descriptors or memory, which says nothing of the receiver. */
const OUR_OWN = /^(EMFILE|ENFILE|ENOBUFS|ENOMEM|EAI_MEMORY)$/;

/** Under TLS 1.3 these come after our side of the handshake is done, and after the request is written. */
const CERTIFICATE_ALERT = /^ERR_SSL_\w*ALERT_\w*(CERTIFICATE|UNKNOWN_CA)/;

/** The receiver broke off the handshake, and so has read no request. */
export function refusesCertificate(error: (Error & { code?: string }) | undefined): boolean {
  return CERTIFICATE_ALERT.test(error?.code ?? '');
}

export function toAttemptError(error: Error & { code?: string }): AttemptError {
  const { code = '' } = (error.cause ?? error) as { code?: string };
  if (OUR_OWN.test(code)) {
    return { code: 'interrupted', message: `The worker is out of descriptors or memory (${code}). Raise its limits.` };
  }
  if (error instanceof SendError) return { code: error.code, message: error.message };
  if (refusesCertificate(error)) {
    return {
      code: 'tls',
      message: "The receiver wants a client certificate that it trusts. Check the endpoint's tls.",
    };
  }
  if (error.name === 'HTTPParserError') {
    const cause = /\((.{1,100})\)$/.exec(error.message)?.[0] ?? '';
    return { code: 'protocol', message: `${`The answer is not valid HTTP/1.1 ${cause}`.trim()}.` };
  }
  return BY_SYSTEM_CODE[error.code ?? ''] ?? { code: 'network', message: `The request failed: ${messageOf(error)}.` };
}
