import { setTimeout } from 'node:timers/promises';
import { type DeliveryState, isSettled } from '../src/core/delivery';
import type { DeliveryFilter, Page, PageQuery } from '../src/core/filter';
import { destinationOf } from '../src/core/line';
import { MINUTE } from '../src/core/time';
import { meets, type RetryCondition } from '../src/core/transitions';
import type { ActivityDeps } from './deps';
import { forEachOf } from './heartbeat';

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

/**
 * Spaces the retries `gapMs` apart, and waits for each to be taken, so that they do not pile up in the workers. Those
 * with one ordering key go one after the other, and so take their places in their old order.
 */
export async function retryEach(
  deps: ActivityDeps,
  candidates: RetryCandidate[],
  ifStatus: DeliveryFilter['status'],
  gapMs = 0,
): Promise<void> {
  let nextAt = Date.now();
  const sequences = new Map<string, RetryCandidate[]>();
  for (const candidate of candidates) {
    const key = candidate.orderingKey ? `${destinationOf(candidate)} ${candidate.orderingKey}` : candidate.id;
    sequences.set(key, [...(sequences.get(key) ?? []), candidate]);
  }
  await forEachOf([...sequences.values()], async (sequence) => {
    for (const candidate of sequence) {
      const condition = { ifRound: candidate.round, ifStatus, seenRevision: candidate.revision };
      const startAt = Math.max(nextAt, Date.now());
      nextAt = startAt + gapMs;
      await setTimeout(startAt - Date.now());
      await deps.runs.retry(candidate, condition);
      await untilTaken(deps, candidate.id, condition);
    }
  });
}

/** One that has not settled may be amid an attempt, and takes its retry only after that. */
async function untilTaken({ store }: ActivityDeps, id: string, condition: RetryCondition): Promise<void> {
  const deadline = Date.now() + MINUTE;
  for (let pauseMs = 25; Date.now() < deadline; pauseMs = Math.min(pauseMs * 1.3, 500)) {
    const state = (await store.log.find(id))?.state;
    if (!state || !isSettled(state) || !meets(state, condition)) return;
    await setTimeout(pauseMs);
  }
  throw new Error(`The run of ${id} has not taken its retry yet.`);
}
