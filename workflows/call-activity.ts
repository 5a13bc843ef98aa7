import {
  ActivityFailure,
  ApplicationFailure,
  isCancellation,
  scheduleActivity,
  scheduleLocalActivity,
} from '@temporalio/workflow';
import type { Activities } from '../activities';
import { HEARTBEAT_TIMEOUT_MS } from '../src/core/attempt-protocol';
import { isErrorCode } from '../src/core/errors';
import { HOUR, SECOND } from '../src/core/time';

export type ActivityName = keyof Activities;
export type Args<Name extends ActivityName> = Parameters<Activities[Name]>;
export type Result<Name extends ActivityName> = Awaited<ReturnType<Activities[Name]>>;

const UNTIL_IT_WORKS = { initialInterval: SECOND, backoffCoefficient: 1.5, maximumInterval: 10 * SECOND };
export const LONG_ACTIVITY = {
  startToCloseTimeout: HOUR,
  heartbeatTimeout: HEARTBEAT_TIMEOUT_MS.main,
  retry: UNTIL_IT_WORKS,
};

/** Runs an activity inside this workflow task, once. */
export function tryOnceLocally<Name extends ActivityName>(
  name: Name,
  summary: string,
  ...args: Args<Name>
): Promise<Result<Name>> {
  return scheduleLocalActivity(name, args, {
    summary,
    startToCloseTimeout: 15 * SECOND,
    retry: { maximumAttempts: 1 },
  });
}

/**
 * Runs a short activity until it works. The first try is local, which costs Temporal almost nothing. The rest are left
 * to the server, whose retries show in its UI and add nothing to the history however long an outage lasts.
 */
export async function repeatUntilDone<Name extends ActivityName>(
  name: Name,
  summary: string,
  ...args: Args<Name>
): Promise<Result<Name>> {
  try {
    return await tryOnceLocally(name, summary, ...args);
  } catch (error) {
    if (isCancellation(error)) throw error;
    rethrowRefusal(error);
  }
  const options = { summary, startToCloseTimeout: 15 * SECOND, retry: UNTIL_IT_WORKS };
  return refusing(scheduleActivity<Result<Name>>(name, args, options));
}

/** Runs a long, heartbeating activity until it works. */
export function repeatLongUntilDone<Name extends ActivityName>(
  name: Name,
  summary: string,
  ...args: Args<Name>
): Promise<Result<Name>> {
  return refusing(scheduleActivity(name, args, { summary, ...LONG_ACTIVITY }));
}

/** Lets a refusal of bad input surface with its own message, and not as "Activity task failed". */
export async function refusing<T>(activity: Promise<T>): Promise<T> {
  try {
    return await activity;
  } catch (error) {
    rethrowRefusal(error);
    throw error;
  }
}

export function applicationFailureIn(error: unknown): ApplicationFailure | undefined {
  const cause = error instanceof ActivityFailure ? error.cause : error;
  return cause instanceof ApplicationFailure ? cause : undefined;
}

function rethrowRefusal(error: unknown): void {
  const failure = applicationFailureIn(error);
  if (failure?.nonRetryable && isErrorCode(failure.type))
    throw ApplicationFailure.nonRetryable(failure.message, failure.type);
}
