import type { WatchedDestination } from '../src/core/alert-watch';
import type { AdmitInput, AttemptInput } from '../src/core/attempt-protocol';
import type { BatchPage } from '../src/core/batch';
import type { Attempt, DeliveryState } from '../src/core/delivery';
import type { ErasureProgress } from '../src/core/erasure';
import { idempotencyConflict } from '../src/core/errors';
import type { DeliveryFilter } from '../src/core/filter';
import { sha256 } from '../src/core/ids';
import type { JobPace, ReplayFilter } from '../src/core/job';
import type { PageQuery } from '../src/core/page';
import type { Policy } from '../src/core/policy-schema';
import type { EventRequest } from '../src/core/request';
import type { Companions } from '../src/store/delivery-writes';
import { createAnnouncer, reconcileAndAnnounce } from './alerts/announce';
import { reviewDestination } from './alerts/destination-alerts';
import { attempt } from './attempt/attempt';
import { submitOrder } from './attempt/submission';
import { admitPage } from './batch/admit-page';
import { sendBatch } from './batch/batch';
import type { ActivityDeps } from './deps';
import { createCallersActivities } from './for-callers';
import { heartbeating } from './heartbeat';
import { listForRetry, type RetryCandidate, retryEach } from './jobs/bulk-retry';
import { eraseSome } from './jobs/erase';
import { fanOut } from './jobs/fan-out';
import { listForReplay, replayEach } from './jobs/replay';
import { admit } from './lifecycle/admit';
import { recheck, signalRecheck } from './lifecycle/recheck';
import { record } from './lifecycle/rejoin';
import { refusingBadInput } from './refusals';
import { CHORES, type ChoreName } from './upkeep/maintenance';

/** Every activity, by the name that histories know it by. */
export function createActivities(deps: ActivityDeps) {
  const { store, catalog, supervisor } = deps;
  const announce = createAnnouncer(deps);
  const mend = (id: string) => reconcileAndAnnounce(deps, announce, id);
  return {
    // A delivery's steps
    admit: refusingBadInput((input: AdmitInput) => admit(deps, input)),
    attempt: (input: AttemptInput) => attempt(deps, input),
    submitOrder: (input: AttemptInput) => submitOrder(deps, input),
    record: (state: DeliveryState, ended?: Attempt, policy?: Policy, acts?: Companions['acts']) =>
      record(deps, state, ended, policy, acts),
    recheck: (state: DeliveryState, policy?: Policy) => recheck(deps, { state, policy }),
    endWait: async (id: string) => supervisor.endWait(id),
    announce,

    // Work over many deliveries, a page at a time. Every page is safe to run twice.
    fanOut: refusingBadInput((event: EventRequest, id: string, page: PageQuery) => fanOut(deps, event, id, page)),
    listForRetry: (filter: DeliveryFilter, page: PageQuery, askedAt?: string) =>
      listForRetry(deps, filter, page, askedAt),
    retryEach: (candidates: RetryCandidate[], statuses: DeliveryFilter['status'], pace?: JobPace, by?: string) =>
      retryEach(deps, candidates, statuses, pace, by),
    listForReplay: (filter: ReplayFilter, page: PageQuery) => listForReplay(deps, filter, page),
    replayEach: (ids: string[], endpointId: string, pace: JobPace) => replayEach(deps, ids, endpointId, pace),
    eraseSome: (jobId: string, progress: ErasureProgress) => heartbeating(() => eraseSome(deps, jobId, progress)),
    sendBatch: (ids: string[]) => sendBatch(deps, ids),
    signalRecheck: (filter: DeliveryFilter, cursor?: string) => signalRecheck(deps, filter, cursor),
    doChore: (name: ChoreName, cursor?: string): Promise<string | null> =>
      heartbeating(() => CHORES[name](deps, mend, cursor)),
    reviewDestination: (destination: WatchedDestination, mayReport: boolean) =>
      reviewDestination(deps, destination, mayReport),

    // For the SDK, which has no database
    lookUpDelivery: refusingBadInput(async (id: string, bodySha256?: string) => {
      const state = await mend(id);
      const body = bodySha256 && (await store.log.body(id));
      if (body && sha256(body) !== bodySha256) throw idempotencyConflict(id);
      return state;
    }),
    admitPage: refusingBadInput((page: BatchPage) => admitPage(deps, page)),
    lookUpPolicies: async () => Object.fromEntries(catalog),

    ...createCallersActivities(deps),
  };
}

export type Activities = ReturnType<typeof createActivities>;
