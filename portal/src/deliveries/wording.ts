import type { Attempt, DeliveryState, Reason, Status, WaitingFor } from '../../../src/core/delivery';
import type { BadgeProps } from '../ui/badge';

export const STATUS_BADGES: Record<Status, BadgeProps> = {
  pending: { label: 'Pending', tone: 'info' },
  failed: { label: 'Failed', tone: 'warn' },
  permanently_failed: { label: 'Permanently failed', tone: 'bad' },
  success: { label: 'Success', tone: 'good' },
  cancelled: { label: 'Cancelled', tone: 'quiet' },
};

export const REASONS: Record<Reason, { what: string; next: string }> = {
  exhausted: { what: 'Every attempt failed.', next: 'Retry once the receiver works again.' },
  rejected: { what: 'The receiver gave an answer that ends the attempts.', next: 'Read it below before a retry.' },
  malformed_response: {
    what: 'The answer had no order id that could be read.',
    next: 'Read it below before a retry.',
  },
  endpoint_inactive: { what: 'The endpoint is inactive or deleted.', next: 'Retry once it is active.' },
  webhooks_unsupported: { what: 'The account does not take webhooks.', next: 'Retry once it does.' },
  account_mismatch: {
    what: 'The endpoint belongs to another account.',
    next: 'Send it anew, to an endpoint of its own account.',
  },
  erased: { what: 'It is being erased.', next: '' },
  blocked_destination: {
    what: 'The address is not allowed.',
    next: 'Retry once the endpoint has a public address.',
  },
  terminated: { what: 'Its run was terminated in Temporal.', next: 'A retry starts a new run.' },
  expired: { what: 'It expired before it was delivered.', next: 'Send it anew if it is still wanted.' },
};

export const ENDPOINT_REASONS = {
  active: { what: 'Its endpoint was inactive, and is active again.', next: 'A retry sends it.' },
  inactive: { what: 'Its endpoint is inactive.', next: 'Retry once it is active.' },
  deleted: { what: 'Its endpoint has been deleted, so it cannot be sent.', next: '' },
};

export const WAITS: Record<WaitingFor, { brief: string; why: string }> = {
  concurrency: { brief: 'in line', why: 'The receiver has as many requests open as it may have.' },
  rate_limit: { brief: 'rate limited', why: "Requests go out at the endpoint's rate limit." },
  retry_after: { brief: 'paused', why: 'The receiver asked for a pause, with Retry-After.' },
  ordering: { brief: 'behind its key', why: 'An earlier delivery with the same ordering key has yet to settle.' },
};

const STATUS_MEANINGS: Record<number, string> = {
  400: 'bad request',
  401: 'not authorized',
  403: 'forbidden',
  404: 'nothing at this path',
  405: 'POST is not allowed',
  408: 'request timeout',
  409: 'conflict',
  410: 'gone for good',
  413: 'payload too large',
  415: 'content type not accepted',
  422: 'content not accepted',
  429: 'too many requests',
  502: 'bad gateway',
  503: 'service unavailable',
  504: 'gateway timeout',
};

const CLASS_MEANINGS: Record<number, string> = {
  2: 'accepted',
  3: 'a redirect, which is not followed',
  4: 'refused',
  5: 'an error on its side',
};

export function describeAttempt({ error, statusCode }: Attempt): string {
  if (error || statusCode === null) return error?.message ?? 'No answer came.';
  const meaning = STATUS_MEANINGS[statusCode] ?? CLASS_MEANINGS[Math.floor(statusCode / 100)];
  return `The receiver answered ${statusCode}${meaning ? `: ${meaning}` : ''}.`;
}

export function nounOf({ kind }: DeliveryState): string {
  return kind === 'submission' ? 'order' : 'webhook';
}

export function titleOf({ kind, eventType }: DeliveryState): string {
  return eventType ?? (kind === 'submission' ? 'Order' : 'Webhook');
}

/** The most telling sentence on why a delivery has not succeeded. */
export function troubleOf({ status, reason, lastError }: DeliveryState): string | null {
  if (status === 'success') return null;
  const lastErrorIsCause = reason === null || reason === 'exhausted' || reason === 'rejected';
  return lastErrorIsCause ? lastError : REASONS[reason].what;
}

/** How a dialog or a message tells this delivery from the others in a list. */
export function nameOf(delivery: DeliveryState): string {
  return `${nounOf(delivery)} ${delivery.reference ?? delivery.id}`;
}

/** Why the receiver may have this delivery although it has not succeeded; null if no request that has ended suggests so. */
export function doubtOf({ kind, status, mayHaveArrived }: DeliveryState): string | null {
  if (status === 'success' || !mayHaveArrived) return null;
  return kind === 'submission'
    ? 'A request ended with neither an order id nor a refusal, so the order may already be placed.'
    : 'A request went out and no answer came back.';
}

/** As `doubtOf`, counting an order's request that has yet to end. */
export function riskOf(delivery: DeliveryState): string | null {
  const underWay = delivery.sendingSince && 'A request is under way, and may place the order.';
  return [underWay, doubtOf(delivery)].filter(Boolean).join(' ') || null;
}
