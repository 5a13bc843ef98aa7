import { Context } from '@temporalio/activity';
import { settledState } from '../src/client/await-settled';
import { Deliveries } from '../src/client/deliveries';
import { currentState } from '../src/client/run-state';
import type { DeliveryState, Kind } from '../src/core/delivery';
import {
  type PublishRequest,
  parsePublishRequest,
  parseSendRequest,
  type RetryOptions,
  type SendRequest,
} from '../src/core/request';
import { SIGNALS } from '../src/core/temporal-names';
import { SECOND } from '../src/core/time';
import { LogVantage } from '../src/sending/log-vantage';
import { publishEvent } from '../src/sending/publish';
import type { ActivityDeps } from './deps';
import { heartbeating } from './heartbeat';
import { refusingBadInput } from './refusals';

/** Most orders settle within this time, and their callers are spared a signal. */
const QUICK_RESULT_MS = SECOND;

/** The activities behind `postrider/workflow`. */
export function createCallersActivities(deps: ActivityDeps) {
  const { runs } = deps;
  const deliveries = () =>
    new Deliveries(
      runs,
      new LogVantage(deps, false),
      `workflow:${Context.current().info.workflowExecution?.workflowId}`,
    );
  const activity = <Args extends unknown[], T>(work: (...args: Args) => Promise<T>) =>
    refusingBadInput((...args: Args) => heartbeating(() => work(...args)));
  return {
    startDelivery: activity(
      async (kind: Kind, request: SendRequest) => (await deliveries().accept(kind, parseSendRequest(request))).state.id,
    ),
    publishEvent: activity(async (event: PublishRequest) => publishEvent(deps, parsePublishRequest(event))),
    awaitDelivery: refusingBadInput((id: string, waitMs: number, watch?: { signal?: string }) =>
      awaitDelivery(deps, id, waitMs, watch),
    ),
    readDelivery: activity((id: string) => currentState(runs, id)),
    retryDelivery: activity(async (id: string, options: RetryOptions) => ({
      accepted: await deliveries().retry(id, options),
    })),
    cancelDelivery: activity((id: string) => deliveries().cancel(id)),
  };
}

/**
 * Returns the state if the delivery settles soon, or else the signal that will wake the caller; null means ask again.
 * A caller's bundle from release 0.1.0 passes no `watch`, and is kept waiting here for all of `waitMs`.
 */
function awaitDelivery(
  { runs, calls, supervisor }: ActivityDeps,
  id: string,
  waitMs: number,
  watch?: { signal?: string },
): Promise<DeliveryState | { signal: string } | null> {
  const { base64TaskToken, activityId, workflowExecution } = Context.current().info;
  return supervisor.run(`await ${base64TaskToken}`, async ({ wait }) => {
    const state = await settledState(runs, id, Date.now() + (watch ? Math.min(waitMs, QUICK_RESULT_MS) : waitMs), wait);
    if (state || !watch) return state ?? null;
    const { signal = `postrider-settled-${activityId}` } = watch;
    const isWatched = await calls.wake(id, SIGNALS.watch, { workflowId: workflowExecution?.workflowId, signal });
    return isWatched ? { signal } : null;
  });
}
