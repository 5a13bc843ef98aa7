import { type DeliveryRecord, type DeliveryState, hasExpired } from './delivery';
import type { Backoff, Policy } from './policy-schema';
import { DAY, MINUTE, SECOND, toIso } from './time';

const MAX_HOLD_MS = 10 * MINUTE;

/** The wait after attempt `number` (from 1), before jitter. */
export function baseWaitMs(backoff: Backoff, number: number): number {
  switch (backoff.type) {
    case 'table':
      return backoff.waitsMs[number - 1] ?? backoff.thenMs ?? backoff.waitsMs.at(-1) ?? 0;
    case 'exponential':
      return Math.round(Math.min(backoff.initialMs * backoff.factor ** (number - 1), backoff.maxMs, DAY));
    case 'polynomial':
      return Math.round(Math.min(backoff.unitMs * number ** backoff.exponent, DAY));
  }
}

/** Every wait between `maxAttempts` attempts, before jitter. */
export function baseWaitsMs(backoff: Backoff, maxAttempts: number): number[] {
  return Array.from({ length: maxAttempts - 1 }, (_, index) => baseWaitMs(backoff, index + 1));
}

/** The wait that really follows attempt `number`. `random` is from 0 to 1. */
export function nextWaitMs(policy: Policy, number: number, random: number, retryAfterMs = 0): number {
  const wait = Math.round(baseWaitMs(policy.backoff, number) * (1 + policy.jitter * (2 * random - 1)));
  return policy.honorRetryAfter ? Math.max(wait, Math.min(retryAfterMs, DAY)) : wait;
}

/** How long an answer asks that nothing at all be sent to its destination. */
export function holdMs(policy: Policy, statusCode: number | null, retryAfterMs: number): number {
  return policy.honorRetryAfter && (statusCode === 429 || statusCode === 503) ? Math.min(retryAfterMs, MAX_HOLD_MS) : 0;
}

/** A `Retry-After` header, in seconds or as a date, as a wait from `now`; 0 if it is neither. */
export function parseRetryAfter(header: string | undefined, now: number): number {
  const text = header?.trim() ?? '';
  if (/^\d+$/.test(text)) return Number(text) * SECOND;
  // HTTP dates start with the day's name; Date.parse alone would find a date in "-5" or "1.5".
  if (!/^[a-z]{3}/i.test(text)) return 0;
  // The asctime form names no zone, and is in UTC like the others.
  return Math.max(0, Date.parse(/ \d{4}$/.test(text) ? `${text} GMT` : text) - now) || 0;
}

/** The attempts left in a delivery's round, and when they would be made if each failed at once. */
export function upcomingAttempts(state: DeliveryState, backoff: Backoff): DeliveryRecord['upcoming'] {
  if (state.nextAttemptAt === null) return [];
  const upcoming = [];
  let at = Date.parse(state.nextAttemptAt);
  for (let number = state.attemptCount + 1; number <= state.maxAttempts && !hasExpired(state, at); number++) {
    upcoming.push({ number, at: toIso(at) });
    at += baseWaitMs(backoff, number);
  }
  return upcoming;
}
