import { STATUS_CODES } from 'node:http';
import type { Socket } from 'node:net';
import type { FastifyReply } from 'fastify';
import { MAX_BATCH_BYTES } from '../core/batch';
import { ERROR_STATUS, messageOf, PostriderError } from '../core/errors';
import { SECOND } from '../core/time';
import type { Services } from '../sending/services';
import { MAX_REQUEST_BYTES } from './json-body';

const CONTENT_TYPE = 'application/problem+json';

/** An RFC 9457 problem. */
function problemOf({ code, message }: PostriderError): {
  title?: string;
  status: number;
  code: string;
  detail: string;
} {
  const status = ERROR_STATUS[code];
  return { title: STATUS_CODES[status], status, code, detail: message };
}

export function sendProblem(reply: FastifyReply, error: PostriderError): FastifyReply {
  const problem = problemOf(error);
  if (problem.status === 503 || problem.status === 429) {
    reply.header('retry-after', String(Math.ceil((error.retryAfterMs || SECOND) / SECOND)));
  }
  if (problem.status === 401) reply.header('www-authenticate', 'Bearer');
  return reply.code(problem.status).type(CONTENT_TYPE).send(JSON.stringify(problem));
}

/** What to tell the caller of any error. One that we did not foresee goes to the log, and not to the caller. */
export async function explain(
  error: unknown,
  { store, logger }: Pick<Services, 'store' | 'logger'>,
): Promise<PostriderError> {
  if (error instanceof PostriderError) return error;
  const { statusCode = 500 } = error as { statusCode?: number };
  if (statusCode === 413) {
    const message = `request: is larger than ${MAX_REQUEST_BYTES} bytes, or as a batch ${MAX_BATCH_BYTES}; a payload may be 512 KiB. Send less, such as a link to the data.`;
    return new PostriderError('payload_too_large', message);
  }
  if (statusCode === 415)
    return new PostriderError('unsupported_media_type', 'Send JSON, with Content-Type: application/json.');
  if (statusCode < 500) return new PostriderError('invalid_request', `request: ${messageOf(error)}.`);
  logger.error({ error: messageOf(error), stack: (error as Error).stack }, 'request failed');
  return (await store.isReachable())
    ? new PostriderError('internal_error', "The request failed. Repeat it; the server's log has the cause.")
    : new PostriderError('database_unavailable', 'The database does not answer. Repeat the request when it is back.');
}

/** Answers a request that was too broken or too large to reach a route. */
export function refuseConnection(error: NodeJS.ErrnoException, socket: Socket): void {
  const problem = problemOf(
    error.code === 'HPE_HEADER_OVERFLOW'
      ? new PostriderError('headers_too_large', "The request's headers are larger than 16 KiB. Send fewer.")
      : new PostriderError('invalid_request', 'request: is not valid HTTP, or took too long to arrive.'),
  );
  const body = JSON.stringify(problem);
  const head = `HTTP/1.1 ${problem.status} ${problem.title}\r\nConnection: close\r\nContent-Type: ${CONTENT_TYPE}`;
  if (socket.writable) socket.write(`${head}\r\nContent-Length: ${body.length}\r\n\r\n${body}`);
  socket.destroy();
}
