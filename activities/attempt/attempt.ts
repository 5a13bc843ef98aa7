import { Context } from '@temporalio/activity';
import { callTemporal } from '../../src/client/temporal-call';
import { TemporalUnavailable } from '../../src/client/temporal-errors';
import type { Advanced, AttemptInput, AttemptResult } from '../../src/core/attempt-protocol';
import { type DeliveryState, hasExpired, isSettled, type Reason } from '../../src/core/delivery';
import { messageOf, quote } from '../../src/core/errors';
import { destinationOf } from '../../src/core/line';
import { msUntil, SECOND } from '../../src/core/time';
import { afterRefusal } from '../../src/core/transitions';
import { agree } from '../../src/sending/agree';
import { changeDelivery } from '../../src/sending/change';
import type { ActivityDeps } from '../deps';
import type { AttemptSignals } from './attempt-supervisor';
import { notSent, post } from './post';
import { stillDueAmong } from './still-due';
import { findTarget } from './target';
import { awaitTurn, takeSlot } from './turn';

const CLOCK_TOLERANCE_MS = 100;

/**
 * Makes a delivery's next attempt, if it is its turn. It never throws: a receiver's failure is a
 * result, and so is a failure of our own, which uses up no attempt.
 */
export function attempt(deps: ActivityDeps, input: AttemptInput): Promise<AttemptResult> {
  return deps.supervisor.run(input.id, async (signals) => {
    try {
      return await attemptWhenFree(deps, input, signals);
    } catch (error) {
      deps.logger.error({ id: input.id, error: messageOf(error) }, 'attempt not made');
      return notSent('error', { error: messageOf(error) });
    }
  });
}

async function attemptWhenFree(
  deps: ActivityDeps,
  input: AttemptInput,
  signals: AttemptSignals,
): Promise<AttemptResult> {
  await deps.outcomes.flush(input.id);
  const lookedAt = Date.now();
  const found = await deps.store.log.find(input.id);
  // Each of Temporal's own retries follows an attempt, of which the workflow knows nothing yet.
  const retries = Context.current().info.attempt - 1;
  const stored = found?.state.sendingSince ? await agree(deps, found.state) : found;
  if (stored?.state.sendingSince) return notSent('error', { error: 'An earlier request is still under way.' });
  if (!stored || stored.state.revision < input.revision + retries) return notSent('missing');
  const { state } = stored;
  const isEarly = retries > 0 && msUntil(state.nextAttemptAt, Date.now()) > CLOCK_TOLERANCE_MS;
  if (state.revision > input.revision + retries || isEarly || isSettled(state)) {
    await deps.calls.resend(destinationOf(state));
    return standsAt(state);
  }
  if (stored.options.unresolved) throw new Error(`This worker lacks the policy ${quote(state.policy)}.`);

  const target = await findTarget(deps, state);
  if (typeof target === 'string') return refuse(deps, state, target);
  const askedAt = Date.now();
  const taken = await takeSlot(deps, stored, target, input.lane, signals.wait);
  if (!('slot' in taken)) return taken;
  const { slot } = taken;
  try {
    if (Date.now() - askedAt > SECOND && !(await isStillWanted(deps, signals))) return notSent('busy');
    const current = slot.waited ? await findTarget(deps, state) : target;
    if (typeof current === 'string') return await refuse(deps, state, current);
    const body = await deps.store.log.body(state.id);
    if (!body) return notSent('missing');
    // Last, so that nothing comes between the reserved time and the request.
    const refusal = taken.needsTurn ? await awaitTurn(deps, state, current, signals.wait) : undefined;
    if (refusal) return refusal;
    if (!(await stillDueAmong(deps, [state], lookedAt)(state.id)) || signals.wait.aborted) return notSent('busy');
    // The workflow cancels it, once its own clock agrees.
    if (hasExpired(state, Date.now())) return notSent('busy', { waitMs: SECOND });
    return await post(deps, { state, options: stored.options, body }, current, slot, signals.request);
  } finally {
    slot.release();
  }
}

/** A cancellation reaches an activity only with its next heartbeat, which may be seconds away. So ask. */
async function isStillWanted({ runs: { temporal } }: ActivityDeps, signals: AttemptSignals): Promise<boolean> {
  const { isLocal, taskToken } = Context.current().info;
  if (isLocal || signals.wait.aborted) return !signals.wait.aborted;
  const heartbeat = () =>
    temporal.workflowService.recordActivityTaskHeartbeat({ namespace: temporal.options.namespace, taskToken });
  return callTemporal(temporal, heartbeat).then(
    ({ cancelRequested }) => !cancelRequested,
    // Throttling says nothing of this attempt, and giving it up would only cost more calls.
    (error) => error instanceof TemporalUnavailable && error.isThrottled,
  );
}

async function refuse(deps: ActivityDeps, state: DeliveryState, reason: Reason): Promise<AttemptResult> {
  const refused = await changeDelivery(deps, state, afterRefusal(state, reason, Date.now()));
  return refused ? standsAt(refused) : notSent('busy');
}

function standsAt(state: DeliveryState): Advanced {
  return { type: 'advanced', state, waitMs: msUntil(state.nextAttemptAt, Date.now()), lane: 'main' };
}
