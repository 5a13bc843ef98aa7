import type { AttemptError, Kind, Reason, SubmissionResult } from './delivery';
import type { Policy } from './policy-schema';
import { rawMember } from './raw-json';

export const EXCERPT_BYTES = 16 * 1024;
/** A submission's answer must be read whole to find its `order_id`. */
export const MAX_ANSWER_BYTES = 1024 * 1024;
const RESULT_BYTES = 64 * 1024;
const MAX_ORDER_ID_LENGTH = 1024;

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

export function judge(kind: Kind, policy: Policy, exchange: Exchange): Verdict {
  const { statusCode, error } = exchange;
  const accepted = statusCode !== null && statusCode >= 200 && statusCode < 300;
  if (error?.code === 'blocked') return { outcome: 'terminal', reason: 'blocked_destination', error };
  if (statusCode === null || (accepted && kind === 'submission' && error)) {
    return { outcome: 'retry', error: error ?? undefined, mayHaveArrived: exchange.sent };
  }
  if (!accepted && !isTerminal(policy, statusCode)) return { outcome: 'retry' };
  if (kind === 'webhook') return accepted ? { outcome: 'success' } : { outcome: 'terminal', reason: 'rejected' };

  const orderId = accepted && !exchange.truncated ? findOrderId(exchange.body) : null;
  const result = { orderId, statusCode, body: textOf(exchange.body, RESULT_BYTES) };
  if (orderId !== null) return { outcome: 'success', result };
  if (!accepted) return { outcome: 'terminal', reason: 'rejected', result };
  const fault = exchange.truncated ? 'is larger than 1 MiB' : 'is not JSON with an order_id';
  const message = `The receiver answered ${statusCode}, but its body ${fault}. Ask it whether the order was placed.`;
  return { outcome: 'terminal', reason: 'malformed_response', error: { code: 'malformed_response', message }, result };
}

/** A policy that names 410 itself, not through "4xx", reads it as "this endpoint is gone". */
export function meansGone(policy: Policy, statusCode: number | null): boolean {
  return statusCode === 410 && policy.terminalStatuses.includes(410);
}

export function textOf(bytes: Uint8Array, maxBytes: number): string {
  // Streaming holds back a character that the limit cut in two.
  return new TextDecoder().decode(bytes.subarray(0, maxBytes), { stream: bytes.length >= maxBytes });
}

function isTerminal({ terminalStatuses }: Policy, statusCode: number): boolean {
  return terminalStatuses.some((entry) => entry === statusCode || entry === `${Math.floor(statusCode / 100)}xx`);
}

function findOrderId(body: Uint8Array): string | null {
  const text = textOf(body, MAX_ANSWER_BYTES);
  let value: unknown;
  try {
    value = JSON.parse(text).order_id;
  } catch {
    return null;
  }
  const orderId = typeof value === 'number' ? rawMember(text, 'order_id') : value;
  return typeof orderId === 'string' && orderId !== '' && orderId.length <= MAX_ORDER_ID_LENGTH ? orderId : null;
}
