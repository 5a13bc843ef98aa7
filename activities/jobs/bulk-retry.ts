import { setTimeout } from 'node:timers/promises';
import { type DeliveryState, isSettled } from '../../src/core/delivery';
import type { DeliveryFilter } from '../../src/core/filter';
import type { Job, JobPace } from '../../src/core/job';
import { destinationOf } from '../../src/core/line';
import type { Page, PageQuery } from '../../src/core/page';
import { MINUTE, SECOND } from '../../src/core/time';
import { meets, type RetryCondition } from '../../src/core/transitions';
import { findTargets } from '../attempt/target';
import type { ActivityDeps } from '../deps';
import { forEachPaced } from './paced';

const IN_FLIGHT_MS = 5 * SECOND;

/** These stand in the job's history, so they hold nothing that an erasure would have to reach. */
export type RetryCandidate = Pick<DeliveryState, 'id' | 'round'> & Partial<Pick<DeliveryState, 'revision'>>;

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
  return { data: data.map(({ id, round, revision }) => ({ id, round, revision })), nextCursor };
}

/** Waits for each retry to be taken, so that they do not pile up in the workers, and keep their order under a key. */
export async function retryEach(
  deps: ActivityDeps,
  candidates: RetryCandidate[],
  statuses: DeliveryFilter['status'],
  pace: JobPace = { gapMs: 0 },
  by?: string,
): Promise<Pick<Job, 'retried' | 'blocked'>> {
  const stored = await deps.store.log.findAll(candidates.map(({ id }) => id));
  const found = candidates.flatMap((seen) => {
    const state = stored.get(seen.id)?.state;
    return state ? [{ seen, state }] : [];
  });
  const targetOf = await findTargets(
    deps,
    found.map(({ state }) => state),
  );
  const sendable = found.filter(({ state }) => typeof targetOf(state) !== 'string');
  const counts = { retried: 0, blocked: found.length - sendable.length };
  await forEachPaced(
    sendable,
    ({ state }) => (state.orderingKey ? `${destinationOf(state)} ${state.orderingKey}` : state.id),
    pace,
    async ({ seen, state }) => {
      const condition = { ifRound: seen.round, ifStatus: withLastAttempts(statuses), seenRevision: seen.revision };
      await deps.runs.retry(state, condition, by);
      if (await isTaken(deps, seen, condition)) counts.retried++;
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
