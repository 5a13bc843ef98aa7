import type { Attempt, DeliveryState } from './delivery';
import type { Policy } from './policy-schema';
import { baseWaitMs } from './schedule';
import { SECOND } from './time';
import { afterAttempt } from './transitions';

/** Time for the mark before a request, and the outcome after it, to be written. */
const LEASE_MARGIN_MS = 2 * SECOND;

/** Until this time, an order's request may still be under way on some worker, however silent that worker is. */
export function leaseEnd(markedAt: number, { timeoutMs }: Policy): number {
  return markedAt + timeoutMs + LEASE_MARGIN_MS;
}

/** An order's mark that has outlived its lease is an attempt whose answer is lost. It counts, and may have arrived. */
export function lostRequest(
  state: DeliveryState,
  policy: Policy,
  now: number,
): { attempt: Attempt; next: DeliveryState } | undefined {
  if (state.sendingSince === null || now < leaseEnd(Date.parse(state.sendingSince), policy)) return undefined;
  const attempt: Attempt = {
    round: state.round,
    number: state.attemptCount + 1,
    url: state.url ?? '',
    startedAt: state.sendingSince,
    durationMs: policy.timeoutMs,
    statusCode: null,
    error: { code: 'interrupted', message: 'The worker stopped during the request, and its answer is lost.' },
    mayHaveArrived: true,
    location: null,
    responseBody: null,
  };
  const waitMs = baseWaitMs(policy.backoff, attempt.number);
  return { attempt, next: afterAttempt(state, attempt, { outcome: 'retry' }, waitMs) };
}
