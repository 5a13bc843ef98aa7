import {
  type ActivityOptions,
  CancellationScope,
  type RetryPolicy,
  scheduleActivity,
  scheduleLocalActivity,
  workflowInfo,
} from '@temporalio/workflow';
import {
  type AttemptInput,
  type AttemptResult,
  HEARTBEAT_TIMEOUT_MS,
  LANE_WAIT_MS,
} from '../src/core/attempt-protocol';
import type { DeliveryState } from '../src/core/delivery';
import { expiryOf, type Run } from '../src/core/lifecycle';
import type { Policy } from '../src/core/policy-schema';
import { baseWaitMs } from '../src/core/schedule';
import { overflowQueue } from '../src/core/temporal-names';
import { DAY, MINUTE } from '../src/core/time';
import { applicationFailureIn, tryOnceLocally } from './call-activity';
import type { Display } from './display';
import { type Inbox, waitUntil } from './inbox';

/** Schedules the activity that sends next. Resolves to undefined if its result was lost, or it was cancelled first. */
type Send = (input: AttemptInput, state: DeliveryState, policy: Policy) => Promise<AttemptResult | undefined>;

/** Sends, and if a signal or the expiry time comes first, stops whatever has not gone out yet. */
export async function attempt(run: Run, inbox: Inbox, display: Display): Promise<AttemptResult | undefined> {
  const { state, policy, lane, held } = run;
  const input = { id: state.id, revision: state.revision, lane };
  const send = state.kind === 'webhook' ? sendWebhook : sendSubmission;
  const scope = new CancellationScope();
  inbox.isSending = true;
  const result = scope
    .run(() => send(input, state, policy))
    .finally(() => {
      inbox.isSending = false;
    });
  // A local attempt waits for moments at most, so there is no wait to end.
  if (lane === 'local') return result;

  display.show(state, lane === 'overflow' ? 'the destination is slow, or at its limit' : undefined);
  // One that waits for a slot is called again when its endpoint's limits change.
  const isOver = () => !inbox.isSending || inbox.wouldInterrupt() || (held?.cause === 'busy' && inbox.isCalled);
  while (!isOver()) await waitUntil(isOver, expiryOf(state), 'until it expires');
  if (inbox.isSending) {
    scope.cancel();
    // Sooner than the heartbeat that carries the cancellation, where the attempt waits on this very worker.
    await tryOnceLocally('endWait', 'end the wait', state.id).catch(() => {});
  }
  return result;
}

/** A webhook's activity is one attempt. The waits between attempts are the workflow's timers. */
const sendWebhook: Send = (input, state, policy) => {
  const summary = `attempt ${state.attemptCount + 1} of ${state.maxAttempts}`;
  const options = { ...activityOptions(input, policy), summary, retry: { maximumAttempts: 1 } };
  const schedule = input.lane === 'local' ? scheduleLocalActivity : scheduleActivity;
  return schedule<AttemptResult>('attempt', [input], options).catch(() => undefined);
};

/** A submission's activity is all the attempts left in its round. The waits between them are its retry policy. */
const sendSubmission: Send = (input, state, policy) => {
  const summary = `attempts ${state.attemptCount + 1} to ${state.maxAttempts}`;
  const options = { ...activityOptions(input, policy), summary, retry: remainingSchedule(state, policy) };
  return scheduleActivity<AttemptResult>('submitOrder', [input], options).catch(
    (error) => applicationFailureIn(error)?.details?.[0] as AttemptResult | undefined,
  );
};

function remainingSchedule({ attemptCount, maxAttempts }: DeliveryState, { backoff }: Policy): RetryPolicy {
  const initialInterval = baseWaitMs(backoff, attemptCount + 1);
  const growth = backoff.type === 'exponential' ? backoff : { factor: 1, maxMs: initialInterval };
  return {
    maximumAttempts: maxAttempts - attemptCount,
    initialInterval,
    backoffCoefficient: growth.factor,
    maximumInterval: Math.min(growth.maxMs, DAY),
  };
}

function activityOptions({ lane }: AttemptInput, { timeoutMs }: Policy): ActivityOptions {
  const { taskQueue } = workflowInfo();
  return {
    // Twice the limit: it may first have to wait out an abandoned attempt of the same delivery.
    startToCloseTimeout: LANE_WAIT_MS[lane] + 2 * timeoutMs + MINUTE,
    cancellationType: 'WAIT_CANCELLATION_COMPLETED',
    ...(lane !== 'local' && {
      taskQueue: lane === 'overflow' ? overflowQueue(taskQueue) : taskQueue,
      heartbeatTimeout: HEARTBEAT_TIMEOUT_MS[lane],
    }),
  };
}
