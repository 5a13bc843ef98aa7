import { type AttemptError, type Kind, mayHavePlaced, type Reason, type SubmissionResult } from './delivery';
import type { Policy } from './policy-schema';
import { rawAt } from './raw-json';

export const EXCERPT_BYTES = 16 * 1024;
/** A submission's answer must be read whole to find the order's id. */
export const MAX_ANSWER_BYTES = 1024 * 1024;
const RESULT_BYTES = 64 * 1024;
const MAX_ORDER_ID_LENGTH = 1024;
/** What a decoder puts in place of bytes that its charset lacks. */
const UNDECODABLE = '\ufffd';

/** What came of one POST. */
export interface Exchange {
  /** Whether the request was written to a connection. */
  sent: boolean;
  statusCode: number | null;
  location: string | null;
  retryAfter?: string;
  /** The decompressed answer, up to the limit that was asked for. */
  body: Uint8Array;
  /** The answer went on past that limit. */
  truncated: boolean;
  /** As the answer's `Content-Type` declares it. */
  charset?: string;
  /** Why the exchange broke off, before or after the status arrived. */
  error: AttemptError | null;
}

export interface Verdict {
  outcome: 'success' | 'retry' | 'terminal';
  reason?: Reason;
  error?: AttemptError;
  mayHaveArrived?: boolean;
  result?: SubmissionResult;
}

export function unsent(error: AttemptError): Exchange {
  return { sent: false, statusCode: null, location: null, body: new Uint8Array(), truncated: false, error };
}

export function judge(kind: Kind, policy: Policy, exchange: Exchange): Verdict {
  const verdict = outcomeOf(kind, policy, exchange);
  return { ...verdict, mayHaveArrived: verdict.outcome !== 'success' && leavesDoubt(kind, exchange) };
}

function leavesDoubt(kind: Kind, { sent, statusCode }: Exchange): boolean {
  if (statusCode === null) return sent;
  return kind === 'submission' && mayHavePlaced(statusCode);
}

function outcomeOf(kind: Kind, policy: Policy, exchange: Exchange): Verdict {
  const { statusCode, error } = exchange;
  const accepted = statusCode !== null && classOf(statusCode) === '2xx';
  if (error?.code === 'blocked') return { outcome: 'terminal', reason: 'blocked_destination', error };
  if (statusCode === null || (accepted && kind === 'submission' && error)) {
    return { outcome: 'retry', error: error ?? undefined };
  }
  if (!accepted && !isTerminal(policy, statusCode)) return { outcome: 'retry' };
  if (kind === 'webhook') return accepted ? { outcome: 'success' } : { outcome: 'terminal', reason: 'rejected' };

  const result = { orderId: null, statusCode, body: textOf(exchange, RESULT_BYTES) };
  if (!accepted) return { outcome: 'terminal', reason: 'rejected', result };
  const found = findOrderId(exchange, policy.orderIdPath ?? 'order_id');
  if ('orderId' in found) return { outcome: 'success', result: { ...result, ...found } };
  const message = `The receiver answered ${statusCode}, but its body ${found.fault}. Ask it whether the order was placed.`;
  return { outcome: 'terminal', reason: 'malformed_response', error: { code: 'malformed_response', message }, result };
}

/** A policy that names 410 itself, not through "4xx", reads it as "this endpoint is gone". */
export function meansGone(policy: Policy, statusCode: number | null): boolean {
  return statusCode === 410 && policy.terminalStatuses.includes(410);
}

/** The start of an answer, decoded by its declared charset. */
export function textOf({ body, charset }: Pick<Exchange, 'body' | 'charset'>, maxBytes: number): string {
  if (body.length === 0) return '';
  const decoder = decoderFor(charset);
  // Streaming holds back a character that the limit cut in two. Without it, Node 20 also misreads windows-1252.
  const text = decoder.decode(body.subarray(0, maxBytes), { stream: true });
  return body.length < maxBytes ? text + decoder.decode() : text;
}

/** An answer with no charset, or one that nobody knows, is read as UTF-8. */
function decoderFor(charset: string | undefined): InstanceType<typeof TextDecoder> {
  try {
    return new TextDecoder(charset);
  } catch {
    return new TextDecoder();
  }
}

function classOf(statusCode: number): string {
  return `${Math.floor(statusCode / 100)}xx`;
}

function isTerminal({ terminalStatuses }: Policy, statusCode: number): boolean {
  return terminalStatuses.some((entry) => entry === statusCode || entry === classOf(statusCode));
}

function findOrderId(exchange: Exchange, path: string): { orderId: string } | { fault: string } {
  if (exchange.truncated) return { fault: 'is larger than 1 MiB' };
  const orderId = orderIdIn(textOf(exchange, MAX_ANSWER_BYTES), path);
  if (orderId === null) return { fault: `is not JSON with an ${path === 'order_id' ? path : `id at ${path}`}` };
  if (orderId.includes(UNDECODABLE)) return { fault: 'has an id that cannot be decoded in its charset' };
  return { orderId };
}

function orderIdIn(text: string, path: string): string | null {
  try {
    JSON.parse(text);
  } catch {
    return null;
  }
  const raw = rawAt(text, path.split('.')) ?? 'null';
  const value: unknown = JSON.parse(raw);
  const orderId = typeof value === 'number' ? raw : value;
  return typeof orderId === 'string' && orderId !== '' && orderId.length <= MAX_ORDER_ID_LENGTH ? orderId : null;
}
