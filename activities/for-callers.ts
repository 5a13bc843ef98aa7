import { Context } from '@temporalio/activity';
import { settledState } from '../src/client/await-settled';
import { Deliveries } from '../src/client/deliveries';
import { currentState } from '../src/client/run-state';
import type { Kind } from '../src/core/delivery';
import {
  type PublishRequest,
  parsePublishRequest,
  parseSendRequest,
  type RetryOptions,
  type SendRequest,
} from '../src/core/request';
import { LogVantage } from '../src/sending/log-vantage';
import { publishEvent } from '../src/sending/publish';
import type { ActivityDeps } from './deps';
import { heartbeating } from './heartbeat';
import { refusingBadInput } from './refusals';

/** The activities behind `postrider/workflow`. */
export function createCallersActivities(deps: ActivityDeps) {
  const { runs, supervisor } = deps;
  const deliveries = new Deliveries(runs, new LogVantage(deps, false));
  const activity = <Args extends unknown[], T>(work: (...args: Args) => Promise<T>) =>
    refusingBadInput((...args: Args) => heartbeating(() => work(...args)));
  return {
    startDelivery: activity(
      async (kind: Kind, request: SendRequest) => (await deliveries.accept(kind, parseSendRequest(request))).state.id,
    ),
    publishEvent: activity(async (event: PublishRequest) => publishEvent(deps, parsePublishRequest(event))),
    /** Returns null if the delivery has not settled within `waitMs`, or this worker is stopping. */
    awaitDelivery: refusingBadInput((id: string, waitMs: number) =>
      supervisor.run(
        `await ${Context.current().info.base64TaskToken}`,
        async ({ wait }) => (await settledState(runs, id, Date.now() + waitMs, wait)) ?? null,
      ),
    ),
    readDelivery: activity((id: string) => currentState(runs, id)),
    retryDelivery: activity(async (id: string, options: RetryOptions) => ({
      accepted: await deliveries.retry(id, options),
    })),
    cancelDelivery: activity((id: string) => deliveries.cancel(id)),
  };
}
