import { setTimeout } from 'node:timers/promises';
import { type DeliveryState, isSettled } from '../src/core/delivery';
import type { DeliveryFilter, JobPace, Page, PageQuery } from '../src/core/filter';
import { destinationOf } from '../src/core/line';
import { MINUTE } from '../src/core/time';
import { meets, type RetryCondition } from '../src/core/transitions';
import type { ActivityDeps } from './deps';
import { forEachPaced } from './paced';

export type RetryCandidate = Pick<DeliveryState, 'id' | 'kind' | 'round' | 'url' | 'endpointId' | 'eventType'> &
  Partial<Pick<DeliveryState, 'revision' | 'orderingKey' | 'account'>>;

/** Apart from the retry itself, so that a repeat of that still names the rounds that were seen here. */
export async function listForRetry(
  { store }: ActivityDeps,
  filter: DeliveryFilter,
  page: PageQuery,
): Promise<Page<RetryCandidate>> {
  const { data, nextCursor } = await store.history.walk(filter, page);
  return {
    data: data.map(({ id, kind, round, revision, url, endpointId, eventType, orderingKey, account }) => {
      return { id, kind, round, revision, url, endpointId, eventType, orderingKey, account };
    }),
    nextCursor,
  };
}

/** Waits for each retry to be taken, so that they do not pile up in the workers, and keep their order under a key. */
export function retryEach(
  deps: ActivityDeps,
  candidates: RetryCandidate[],
  ifStatus: DeliveryFilter['status'],
  pace: JobPace = { gapMs: 0 },
): Promise<void> {
  const sequenceOf = (each: RetryCandidate) =>
    each.orderingKey ? `${destinationOf(each)} ${each.orderingKey}` : each.id;
  return forEachPaced(candidates, sequenceOf, pace, async (candidate) => {
    const condition = { ifRound: candidate.round, ifStatus, seenRevision: candidate.revision };
    await deps.runs.retry(candidate, condition);
    await untilTaken(deps, candidate.id, condition);
  });
}

/** One that has not settled may be amid an attempt, and takes its retry only after that. */
async function untilTaken({ store, supervisor }: ActivityDeps, id: string, condition: RetryCondition): Promise<void> {
  const deadline = Date.now() + MINUTE;
  for (let pauseMs = 25; Date.now() < deadline; pauseMs = Math.min(pauseMs * 1.3, 500)) {
    const state = (await store.log.find(id))?.state;
    if (!state || !isSettled(state) || !meets(state, condition)) return;
    supervisor.assertNotStopping();
    await setTimeout(pauseMs);
  }
  throw new Error(`The run of ${id} has not taken its retry yet.`);
}
