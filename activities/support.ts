import { Readable } from 'node:stream';
import { Context } from '@temporalio/activity';
import { ApplicationFailure } from '@temporalio/common';
import { heartbeatIntervalMs } from '../src/core/attempt-protocol';
import { ERROR_STATUS, PostriderError } from '../src/core/errors';

/** Enough to keep Temporal busy, and few enough to leave it time for other deliveries. */
const CALLS_AT_ONCE = 16;

/** Runs `work`, and tells Temporal meanwhile that the activity is alive. */
export async function heartbeating<T>(work: () => Promise<T>): Promise<T> {
  const context = Context.current();
  const timeoutMs = context.info.heartbeatTimeoutMs;
  const timer = timeoutMs ? setInterval(() => context.heartbeat(), heartbeatIntervalMs(timeoutMs)) : undefined;
  try {
    return await work();
  } finally {
    clearInterval(timer);
  }
}

/** Calls `work` for each item, several at a time, and returns the results in order. */
export async function forEachOf<T, R>(items: T[], work: (item: T) => Promise<R>): Promise<R[]> {
  const results: R[] = [];
  const workOn = async ([index, item]: [number, T]) => {
    results[index] = await work(item);
  };
  await heartbeating(() => Readable.from(items.entries()).forEach(workOn, { concurrency: CALLS_AT_ONCE }));
  return results;
}

/** Turns an error that is the caller's fault into a failure that Temporal does not retry. Its type is the code. */
export async function refusingBadInput<T>(work: () => Promise<T>): Promise<T> {
  try {
    return await work();
  } catch (error) {
    if (!(error instanceof PostriderError) || ERROR_STATUS[error.code] >= 500) throw error;
    throw ApplicationFailure.create({
      message: error.message,
      type: error.code,
      nonRetryable: true,
      category: 'BENIGN',
    });
  }
}
