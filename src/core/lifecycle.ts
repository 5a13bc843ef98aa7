// What a delivery's run does next, and what it makes of each answer. Histories replay through these functions, so a
// change to their choices needs a new kind of activity result or a patch.
import type { Known } from './agreement';
import type { Admission, AttemptResult, Lane, NotSent } from './attempt-protocol';
import { type Attempt, type DeliveryState, hasExpired, isFinal, isSettled } from './delivery';
import { SECOND } from './time';

export const NEVER = Number.POSITIVE_INFINITY;
const MAX_PAUSE_MS = 30 * SECOND;

/** All that a run remembers between its steps. */
export interface Run extends Pick<Admission, 'state' | 'policy' | 'notify' | 'isBulky'> {
  /** When the next try is due, and in which lane. */
  dueAt: number;
  lane: Lane;
  /** Why the last try sent nothing. */
  held?: NotSent;
  /** How many tries in a row have failed for reasons of our own. */
  faults: number;
  /** An outcome that the attempt could not write to the log. */
  unrecorded?: { state: DeliveryState; attempt: Attempt };
  /** The run and the log may differ: the log has `lost` something, or the run is `unsure` what its last try did. */
  apart?: 'lost' | 'unsure';
  /** It has read its mail or made an announcement since it last waited or sent. */
  hasReacted: boolean;
  announcedRevision: number;
  /** From `recovered` in its attempt's result. */
  endpointRecovered: boolean;
}

export type Step =
  | { do: 'record'; state: DeliveryState; attempt: Attempt }
  | { do: 'rejoin' | 'obey' | 'announce' | 'wakeWatchers' | 'attempt' | 'continueAsNew' | 'complete' | 'fail' }
  | { do: 'wait' | 'hold'; until: number };

export interface Surroundings {
  now: number;
  hasMail: boolean;
  /** A call has come since its last try began. */
  isCalled?: boolean;
  isWatched?: boolean;
  historyIsLong: boolean;
}

export function nextStep(run: Run, { now, hasMail, isCalled, isWatched, historyIsLong }: Surroundings): Step {
  const { state } = run;
  if (run.unrecorded) return { do: 'record', ...run.unrecorded };
  if (run.apart) return { do: 'rejoin' };
  // Mail comes before news, which it may overturn; but what it led to is told before more is read.
  if (!run.hasReacted && (hasMail || hasExpired(state, now))) return { do: 'obey' };
  if (hasNews(run)) return { do: 'announce' };
  if (hasMail) return { do: 'obey' };
  if (isWatched && isSettled(state)) return { do: 'wakeWatchers' };
  if (isFinal(state)) return { do: 'complete' };
  if (historyIsLong) return { do: 'continueAsNew' };
  const isDue = !isSettled(state) && (now >= run.dueAt || (isCalled && run.held?.cause === 'line'));
  if (isDue) return { do: 'attempt' };
  // A log that calls a delivery which is not due has been set back, and holds a turn for it.
  if (isCalled) return { do: 'rejoin' };
  if (run.isBulky) return { do: 'continueAsNew' };
  if (isSettled(state)) {
    const closeAt = state.kind === 'webhook' ? Date.parse(state.updatedAt) + run.policy.holdFailedMs : NEVER;
    return now < closeAt ? { do: 'hold', until: Math.min(closeAt, expiryOf(state)) } : { do: 'fail' };
  }
  return { do: 'wait', until: Math.min(run.dueAt, expiryOf(state)) };
}

/** `carried` is what the run before this one knew when it continued as new. */
export function afterAdmission(admission: Admission, startedAt: string, now: number, carried?: Known): Run {
  const { state, policy, notify, isBulky, waitMs } = admission;
  const isOwn = state.createdAt === startedAt || admission.isFromBatch;
  return {
    state,
    policy,
    notify,
    isBulky,
    dueAt: now + waitMs,
    lane: isOwn && isFirstTry(admission) ? 'local' : 'main',
    faults: 0,
    hasReacted: false,
    // What an earlier run settled, that run announced.
    announcedRevision: isOwn ? -1 : (carried?.state ?? state).revision,
    endpointRecovered: false,
  };
}

/** `result` is undefined if it was lost, or the try was cancelled before it began. */
export function afterTry(before: Run, result: AttemptResult | undefined, now: number): Run {
  const lane = result?.lane ?? notLocal(before.lane);
  const run = { ...before, lane, dueAt: now + (result?.waitMs ?? 0), held: undefined, hasReacted: false };
  if (!result) return { ...run, apart: 'unsure' };
  if (result.type === 'not_sent') {
    const apart = result.cause === 'missing' ? 'lost' : result.cause === 'error' ? 'unsure' : undefined;
    return { ...run, held: result, apart, ...(result.cause === 'line' && result.waitMs === 0 && { dueAt: NEVER }) };
  }
  const { state, unrecorded: attempt, recovered = false } = result;
  const outcome = attempt ? { unrecorded: { state, attempt } } : { state };
  return { ...run, ...outcome, faults: 0, endpointRecovered: recovered };
}

export function afterRecord(run: Run, state: DeliveryState): Run {
  return { ...run, state, unrecorded: undefined };
}

/** `askedAt` is when the run turned to the log, so that an outage which it has waited out counts toward its pause. */
export function afterRejoin(before: Run, admission: Admission, askedAt: number, now: number): Run {
  const { state, policy, waitMs } = admission;
  const run = { ...before, state, policy, dueAt: now + waitMs, apart: undefined };
  if (before.apart === 'lost') return { ...run, lane: isFirstTry(admission) ? 'local' : run.lane };
  const pauseMs = Math.min(SECOND * (2 ** run.faults - 1), MAX_PAUSE_MS);
  return { ...run, dueAt: Math.max(run.dueAt, askedAt + pauseMs), faults: run.faults + 1 };
}

/**
 * The run asked the log to go to `wanted`, and the log now holds `logged`; null if it could not take the change.
 * Unless `hasReacted` is then set, the mail has yet to be applied to what the log holds.
 */
export function afterChange(run: Run, wanted: DeliveryState, logged: DeliveryState | null): Run {
  if (!logged) return { ...run, apart: 'lost', hasReacted: false };
  const isDone = (['revision', 'status', 'round'] as const).every((field) => logged[field] === wanted[field]);
  if (!isDone) return { ...run, state: logged, hasReacted: false };
  return { ...run, state: logged, dueAt: 0, lane: notLocal(run.lane), hasReacted: true };
}

export function afterAnnouncement(run: Run, announced: DeliveryState): Run {
  return { ...run, announcedRevision: announced.revision, hasReacted: true };
}

export function afterWait(run: Run): Run {
  return { ...run, hasReacted: false };
}

/** Word from outside the run of where the log stands. Between attempts it matters only if the delivery has ended. */
export function afterProgress(run: Run, state: DeliveryState, isSending: boolean): Run {
  const isNews = state.id === run.state.id && state.revision > run.state.revision;
  return isNews && (isSending || isFinal(state)) ? { ...run, state } : run;
}

export function knownBy(run: Run): Known {
  return { state: run.state, policy: run.policy, isAnnounced: !hasNews(run), awaitsCall: run.dueAt === NEVER };
}

export function concernsOperator({ state, endpointRecovered }: Run): boolean {
  return state.kind === 'submission' || state.status === 'permanently_failed' || endpointRecovered;
}

export function expiryOf({ expiresAt }: DeliveryState): number {
  return expiresAt === null ? NEVER : Date.parse(expiresAt);
}

function hasNews(run: Run): boolean {
  const isNew = isSettled(run.state) && run.state.revision !== run.announcedRevision;
  return isNew && (concernsOperator(run) || run.notify !== undefined);
}

function isFirstTry({ state, waitMs, isAwaited }: Admission): boolean {
  return state.kind === 'webhook' && waitMs === 0 && state.revision === 0 && !isAwaited;
}

function notLocal(lane: Lane): Lane {
  return lane === 'local' ? 'main' : lane;
}
