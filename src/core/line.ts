// The rules of a destination's line: who is called, and when they may start.
import type { DeliveryState, WaitingFor } from './delivery';
import { isTest } from './endpoint';
import { derivedId } from './ids';
import { SECOND } from './time';

/** In a paced line, only as many are called as can start within this time. */
const CALL_AHEAD_MS = SECOND;
/** A time to start is given out this far ahead at most, so that none goes stale in an outage. */
const MAX_RESERVATION_MS = 2 * SECOND;

/**
 * Where a delivery stands. With an ordering key it is `behind` others of that key, and `blocked` once it is due as
 * well; or it is the key's `head`, and between attempts. In the destination's line it is `ready`, then `called`, and
 * `sending` from when it has its time to start.
 */
export type Stage = 'behind' | 'blocked' | 'head' | 'ready' | 'called' | 'sending';

export interface Limits {
  maxConcurrency: number;
  rateLimit: number | null;
}

export interface Pace extends Limits {
  heldUntil: number;
  lastStartAt: number;
  /** How long the last request went unanswered before it timed out; 0 if it ended otherwise. */
  silentMs: number;
}

/** Word to a delivery that it may make its attempt. */
export interface Call {
  id: string;
  calledAt: number;
}

/** The time to send, or why not; a wait without `wakeAt` ends with a call. */
export type Turn =
  { sendAt: number; isPaced: boolean } | { waitingFor: WaitingFor; wakeAt?: number } | { needsSlot: true };

/** An endpoint's line on its page. */
export interface LineSummary {
  /** Deliveries that are due and have not begun, apart from those behind their key. */
  length: number;
  behindKey: number;
  /** When the longest wait of either kind began. */
  oldestSince: string | null;
  waitingFor: WaitingFor | null;
  heldUntil: string | null;
}

/** An endpoint's id; or for a bare URL a name for its origin and path, which no id can equal. */
export function destinationOf({ endpointId, url }: Pick<DeliveryState, 'endpointId' | 'url'>): string {
  if (endpointId !== null || url === null) return endpointId ?? '';
  const { origin, pathname } = new URL(url);
  return derivedId('url/', [origin + pathname]);
}

/** Lower goes first: a person is waiting for a test, and a shopper for an order. */
export function rankOf(state: DeliveryState): number {
  return isTest(state) ? 0 : state.kind === 'submission' ? 1 : 2;
}

/** How many should stand called. It is never 0 unless a request is under way, whose end calls again. */
export function roomToCall(pace: Pace, sending: number, now: number): number {
  const { maxConcurrency, heldUntil } = pace;
  const soon = (now + CALL_AHEAD_MS - nextStartAt(pace, now)) / gapMs(pace);
  return Math.max(0, Math.min(maxConcurrency - sending, heldUntil > now ? 1 : Math.max(1, Math.floor(soon))));
}

/** What a called delivery that has a slot does. */
export function turnOfCalled(pace: Pace, now: number): Turn {
  if (pace.heldUntil > now) return { waitingFor: 'retry_after', wakeAt: pace.heldUntil };
  const sendAt = nextStartAt(pace, now);
  if (sendAt - now <= MAX_RESERVATION_MS) return { sendAt, isPaced: gapMs(pace) > 0 };
  return { waitingFor: bottleneckOf(pace, 0), wakeAt: sendAt - CALL_AHEAD_MS };
}

/** Which limit the line is up against, when it is not held. */
export function bottleneckOf({ maxConcurrency, rateLimit }: Limits, sending: number): WaitingFor {
  return rateLimit !== null && sending < maxConcurrency ? 'rate_limit' : 'concurrency';
}

export function waitingForAt(
  stage: Stage,
  line: { heldUntil: number; bottleneck: WaitingFor },
  now: number,
): WaitingFor | null {
  if (stage === 'blocked') return 'ordering';
  if (stage !== 'ready' && stage !== 'called') return null;
  return line.heldUntil > now ? 'retry_after' : line.bottleneck;
}

export function hasCall(stage: Stage | undefined): boolean {
  return stage === 'called' || stage === 'sending';
}

/** Whether the line will call it in time, with nothing more from its run. */
export function awaitsCall(stage: Stage | undefined): boolean {
  return stage === 'ready' || stage === 'blocked';
}

function nextStartAt(pace: Pace, now: number): number {
  return gapMs(pace) === 0 ? now : Math.max(now, pace.lastStartAt + gapMs(pace));
}

/**
 * The least time between two starts. Requests that time out together would start together again, and each such wave
 * would hold up other destinations; spread out, a silent destination gets just as many.
 */
function gapMs({ rateLimit, silentMs, maxConcurrency }: Pace): number {
  return Math.max(rateLimit === null ? 0 : SECOND / rateLimit, silentMs / maxConcurrency);
}
