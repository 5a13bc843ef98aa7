import { Readable } from 'node:stream';
import { Context } from '@temporalio/activity';
import { heartbeatIntervalMs } from '../src/core/attempt-protocol';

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
