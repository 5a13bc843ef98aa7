import { setTimeout } from 'node:timers/promises';
import { type DeliveryState, isSettled } from '../src/core/delivery';
import type { DeliveryFilter, Job, JobPace, Page, PageQuery } from '../src/core/filter';
import { destinationOf } from '../src/core/line';
import { MINUTE, SECOND } from '../src/core/time';
import { meets, type RetryCondition } from '../src/core/transitions';
import type { ActivityDeps } from './deps';
import { forEachPaced } from './paced';
import { findTargets } from './target';

const IN_FLIGHT_MS = 5 * SECOND;

export type RetryCandidate = Pick<DeliveryState, 'id' | 'kind' | 'round' | 'url' | 'endpointId' | 'eventType'> &
  Partial<Pick<DeliveryState, 'revision' | 'orderingKey' | 'account'>>;

/** Apart from the retry itself, so that a repeat of that still names the rounds that were seen here. */
export async function listForRetry(
  { store }: ActivityDeps,
  filter: DeliveryFilter,
  page: PageQuery,
  askedAt?: string,
): Promise<Page<RetryCandidate>> {
  const { data: all, nextCursor } = await store.history.walk(
    { ...filter, status: withLastAttempts(filter.status) },
    page,
  );
  const data = all.filter(
    ({ status, updatedAt }) => filter.status?.includes(status) !== false || updatedAt >= (askedAt ?? ''),
  );
  return {
    data: data.map(({ id, kind, round, revision, url, endpointId, eventType, orderingKey, account }) => {
      return { id, kind, round, revision, url, endpointId, eventType, orderingKey, account };
    }),
    nextCursor,
  };
}

/** Waits for each retry to be taken, so that they do not pile up in the workers, and keep their order under a key. */
export async function retryEach(
  deps: ActivityDeps,
  candidates: RetryCandidate[],
  statuses: DeliveryFilter['status'],
  pace: JobPace = { gapMs: 0 },
): Promise<Pick<Job, 'retried' | 'blocked'>> {
  const counts = { retried: 0, blocked: 0 };
  const stored = [...(await deps.store.log.findAll(candidates.map(({ id }) => id))).values()].map(({ state }) => state);
  const targetOf = await findTargets(deps, stored);
  const blocked = new Set(stored.filter((state) => typeof targetOf(state) === 'string').map(({ id }) => id));
  counts.blocked = blocked.size;
  const sequenceOf = (each: RetryCandidate) =>
    each.orderingKey ? `${destinationOf(each)} ${each.orderingKey}` : each.id;
  await forEachPaced(
    candidates.filter(({ id }) => !blocked.has(id)),
    sequenceOf,
    pace,
    async (candidate) => {
      const condition = {
        ifRound: candidate.round,
        ifStatus: withLastAttempts(statuses),
        seenRevision: candidate.revision,
      };
      await deps.runs.retry(candidate, condition);
      if (await isTaken(deps, candidate, condition)) counts.retried++;
    },
  );
  return counts;
}

/** One that had failed when the job was asked for is no less undelivered once it has used its last attempt. */
function withLastAttempts(statuses: DeliveryFilter['status']): DeliveryFilter['status'] {
  return statuses?.includes('failed') ? [...new Set([...statuses, 'permanently_failed' as const])] : statuses;
}

async function isTaken(
  { store, supervisor }: ActivityDeps,
  { id, round }: RetryCandidate,
  condition: RetryCondition,
): Promise<boolean> {
  const startedAt = Date.now();
  for (let pauseMs = 25; Date.now() < startedAt + MINUTE; pauseMs = Math.min(pauseMs * 1.3, 500)) {
    const state = (await store.log.find(id))?.state;
    if (!state || !meets(state, condition)) return state !== undefined && state.round > round;
    // It is amid an attempt, and takes its retry once that has failed.
    if (!isSettled(state) && Date.now() > startedAt + IN_FLIGHT_MS) return true;
    supervisor.assertNotStopping();
    await setTimeout(pauseMs);
  }
  throw new Error(`The run of ${id} has not taken its retry yet.`);
}
