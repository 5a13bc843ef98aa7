import type { DeliveryState } from '../src/core/delivery';
import type { DeliveryFilter, Page, PageQuery } from '../src/core/filter';
import type { ActivityDeps } from './deps';
import { forEachOf } from './heartbeat';

export type RetryCandidate = Pick<DeliveryState, 'id' | 'kind' | 'round' | 'url' | 'endpointId' | 'eventType'> & {
  revision?: number;
};

/** Apart from the retry itself, so that a repeat of that still names the rounds that were seen here. */
export async function listForRetry(
  { store }: ActivityDeps,
  filter: DeliveryFilter,
  page: PageQuery,
): Promise<Page<RetryCandidate>> {
  const { data, nextCursor } = await store.history.walk(filter, page);
  return {
    data: data.map(({ id, kind, round, revision, url, endpointId, eventType }) => ({
      id,
      kind,
      round,
      revision,
      url,
      endpointId,
      eventType,
    })),
    nextCursor,
  };
}

export async function retryEach(
  { runs }: ActivityDeps,
  candidates: RetryCandidate[],
  ifStatus: DeliveryFilter['status'],
): Promise<void> {
  await forEachOf(candidates, (candidate) =>
    runs.retry(candidate, { ifRound: candidate.round, ifStatus, seenRevision: candidate.revision }),
  );
}
