import {
  type ActivityOptions,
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
import type { Policy } from '../src/core/policy-schema';
import { baseWaitMs } from '../src/core/schedule';
import { overflowQueue } from '../src/core/temporal-names';
import { DAY, MINUTE } from '../src/core/time';
import { applicationFailureIn } from './steps';

/** Schedules the activity that sends next. Resolves to undefined if its result was lost, or it was cancelled first. */
export type Send = (input: AttemptInput, state: DeliveryState, policy: Policy) => Promise<AttemptResult | undefined>;

/** A webhook's activity is one attempt. The waits between attempts are the workflow's timers. */
export const sendWebhook: Send = (input, state, policy) => {
  const summary = `attempt ${state.attemptCount + 1} of ${state.maxAttempts}`;
  const options = { ...activityOptions(input, policy), summary, retry: { maximumAttempts: 1 } };
  const schedule = input.lane === 'local' ? scheduleLocalActivity : scheduleActivity;
  return schedule<AttemptResult>('attempt', [input], options).catch(() => undefined);
};

/** A submission's activity is all the attempts left in its round. The waits between them are its retry policy. */
export const sendSubmission: Send = (input, state, policy) => {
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
