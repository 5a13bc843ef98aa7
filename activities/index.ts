import { Context } from '@temporalio/activity';
import { publishEvent } from '../src/admin/events';
import { awaitSettled, currentState, stateIfKnown } from '../src/client/run-state';
import type { WatchedDestination } from '../src/core/alert-watch';
import type { AdmitInput, AttemptInput } from '../src/core/attempt-protocol';
import { type Attempt, type DeliveryState, isSettled, type Kind } from '../src/core/delivery';
import { hasCode } from '../src/core/errors';
import type { DeliveryFilter, PageQuery } from '../src/core/filter';
import { resolvePolicy } from '../src/core/policy-catalog';
import {
  type EventRequest,
  type PublishRequest,
  parsePublishRequest,
  parseSendRequest,
  type SendRequest,
} from '../src/core/request';
import { admit } from './admit';
import { createAnnouncer } from './announce';
import { attempt } from './attempt';
import type { ActivityDeps } from './deps';
import { CHORES, type ChoreName, reconcile } from './maintenance';
import { fanOut, listForRetry, type RetryCandidate, retryEach, signalRecheck } from './many';
import { reviewDestination } from './review';
import { submitOrder } from './submission';
import { heartbeating, refusingBadInput } from './support';
import { recheck } from './target';

/** Every activity, by the name that histories know it by. */
export function createActivities(deps: ActivityDeps) {
  const { store, runs, catalog, supervisor } = deps;
  return {
    // A delivery's steps
    admit: (input: AdmitInput) =>
      refusingBadInput(() => admit(deps, input)).finally(() => runs.intake?.admitted(input.id)),
    attempt: (input: AttemptInput) => attempt(deps, input),
    submitOrder: (input: AttemptInput) => submitOrder(deps, input),
    /** Returns null if the log no longer has the delivery. */
    record: (state: DeliveryState, ended?: Attempt) =>
      store.log.record(state, ended).catch((error) => (hasCode(error, 'not_found') ? null : Promise.reject(error))),
    recheck: (state: DeliveryState) => recheck(deps, state),
    endWait: async (id: string) => supervisor.endWait(id),
    announce: createAnnouncer(deps),

    // Work over many deliveries
    fanOut: (event: EventRequest, id: string, page: PageQuery) => refusingBadInput(() => fanOut(deps, event, id, page)),
    listForRetry: (filter: DeliveryFilter, page: PageQuery) => listForRetry(deps, filter, page),
    retryEach: (candidates: RetryCandidate[], statuses: DeliveryFilter['status']) =>
      retryEach(deps, candidates, statuses),
    signalRecheck: (filter: DeliveryFilter, cursor?: string) => signalRecheck(deps, filter, cursor),
    doChore: (name: ChoreName, cursor?: string): Promise<string | null> =>
      heartbeating(() => CHORES[name](deps, cursor)),
    reviewDestination: (destination: WatchedDestination, mayReport: boolean) =>
      reviewDestination(deps, destination, mayReport),

    // For the SDK, which has no database
    lookUpDelivery: (id: string) => reconcile(deps, id),
    lookUpPolicies: async () => Object.fromEntries(catalog),

    // For callers' own workflows
    startDelivery: (kind: Kind, input: SendRequest) =>
      refusingBadInput(() => {
        const request = parseSendRequest(input);
        resolvePolicy(catalog, kind, request.policy);
        return runs.start(kind, request);
      }),
    publishEvent: (event: PublishRequest) =>
      refusingBadInput(() => heartbeating(() => publishEvent(deps, parsePublishRequest(event)))),
    /** Returns null if the delivery has not settled within `waitMs`, or this worker is stopping. */
    awaitDelivery: (id: string, waitMs: number) =>
      refusingBadInput(() =>
        supervisor.run(`await ${Context.current().info.base64TaskToken}`, async ({ wait }) => {
          const state = await stateIfKnown(runs, id);
          if (state && isSettled(state)) return state;
          return wait.aborted ? null : ((await awaitSettled(runs, id, Date.now() + waitMs, wait)) ?? null);
        }),
      ),
    readDelivery: (id: string) => refusingBadInput(() => currentState(runs, id)),
  };
}

export type Activities = ReturnType<typeof createActivities>;
