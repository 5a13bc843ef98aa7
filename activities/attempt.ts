import { setTimeout } from 'node:timers/promises';
import { Context } from '@temporalio/activity';
import { callTemporal } from '../src/client/temporal-call';
import type { Advanced, AttemptInput, AttemptResult, NotSent } from '../src/core/attempt-protocol';
import { type DeliveryState, hasExpired, isSettled, type Reason } from '../src/core/delivery';
import { messageOf } from '../src/core/errors';
import { msUntil, SECOND } from '../src/core/time';
import { afterRefusal } from '../src/core/transitions';
import type { Turn } from '../src/http/destination-limits';
import type { StoredDelivery } from '../src/store/delivery-log';
import type { AttemptSignals } from './attempt-supervisor';
import type { ActivityDeps } from './deps';
import { loadDelivery } from './lost-attempt';
import { notSent, post } from './post';
import { findTarget, type Target } from './target';

/** When even the overflow queue has no room for a destination, its deliveries sleep for about this long. */
const CROWDED_WAIT_MS = 10 * SECOND;

/**
 * Makes a delivery's next attempt, once its destination has a turn free. It never throws: a receiver's failure is a
 * result, and so is a failure of our own, which uses up no attempt.
 */
export function attempt(deps: ActivityDeps, input: AttemptInput): Promise<AttemptResult> {
  return deps.supervisor.run(input.id, async (signals) => {
    try {
      return await attemptWhenFree(deps, input, signals);
    } catch (error) {
      deps.logger.error({ id: input.id, error: messageOf(error) }, 'attempt not made');
      return notSent('error', { error: messageOf(error), voidMark: input.voidMark });
    }
  });
}

async function attemptWhenFree(
  deps: ActivityDeps,
  input: AttemptInput,
  signals: AttemptSignals,
): Promise<AttemptResult> {
  const stored = await loadDelivery(deps.store, input.id, input.voidMark);
  if (!stored) return notSent('missing');
  const { state } = stored;
  // Under Temporal's own retries the log is ahead of the workflow by this very activity's earlier attempts.
  const madeAlready = state.revision > input.revision && Context.current().info.attempt === 1;
  if (madeAlready || isSettled(state)) return standsAt(state);

  const target = await findTarget(deps, state);
  if (typeof target === 'string') return refuse(deps, state, target);
  const askedAt = Date.now();
  const turn = await deps.limits.acquire(target.key, target.maxConcurrency, input.lane, signals.wait);
  if ('crowded' in turn) {
    const waitMs = turn.crowded ? Math.round(CROWDED_WAIT_MS * (0.5 + Math.random())) : 0;
    return notSent('busy', { lane: turn.lane, waitMs });
  }
  try {
    const held = await keepToRate(deps, input, target, signals.wait);
    if (held) return held;
    const hasWaited = turn.waited || target.rateLimit !== null;
    if (Date.now() - askedAt > SECOND && !(await isStillWanted(deps, signals))) return notSent('busy');
    return await attemptNow(deps, stored, hasWaited ? await findTarget(deps, state) : target, turn, signals);
  } finally {
    turn.release();
  }
}

async function attemptNow(
  deps: ActivityDeps,
  stored: StoredDelivery,
  target: Target | Reason,
  turn: Turn,
  signals: AttemptSignals,
): Promise<AttemptResult> {
  if (typeof target === 'string') return refuse(deps, stored.state, target);
  if (signals.wait.aborted) return notSent('busy');
  // The workflow cancels it, once its own clock agrees.
  if (hasExpired(stored.state, Date.now())) return notSent('busy', { waitMs: SECOND });
  return post(deps, stored, target, turn, signals.request);
}

/** Waits for the endpoint's next free time if that is near. If it is not, says when to come back. */
async function keepToRate(
  { store }: ActivityDeps,
  input: AttemptInput,
  { key, rateLimit }: Target,
  signal: AbortSignal,
): Promise<NotSent | undefined> {
  if (rateLimit === null) return undefined;
  const slot = await store.rateLimits.reserve(key, rateLimit, input.hasTicket ?? false);
  if ('returnAt' in slot) return notSent('rate_limit', { waitMs: Math.max(1, Math.round(slot.returnAt - Date.now())) });
  if (slot.sendAt > Date.now()) await setTimeout(slot.sendAt - Date.now(), undefined, { signal }).catch(() => {});
  return undefined;
}

/** A cancellation reaches an activity only with its next heartbeat, which may be seconds away. So ask. */
async function isStillWanted({ runs: { temporal } }: ActivityDeps, signals: AttemptSignals): Promise<boolean> {
  const { isLocal, taskToken } = Context.current().info;
  if (isLocal || signals.wait.aborted) return !signals.wait.aborted;
  return callTemporal(temporal, () => temporal.activity.heartbeat(taskToken)).then(
    () => true,
    () => false,
  );
}

async function refuse({ store }: ActivityDeps, state: DeliveryState, reason: Reason): Promise<Advanced> {
  return standsAt(await store.log.record(afterRefusal(state, reason, Date.now())));
}

function standsAt(state: DeliveryState): Advanced {
  return { type: 'advanced', state, waitMs: msUntil(state.nextAttemptAt, Date.now()), lane: 'main' };
}
