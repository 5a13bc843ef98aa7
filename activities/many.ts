import { deliverEvent } from '../src/admin/events';
import type { DeliveryState } from '../src/core/delivery';
import type { DeliveryFilter, Page, PageQuery } from '../src/core/filter';
import { type EventRequest, type Published, parsePublishRequest } from '../src/core/request';
import { SIGNALS } from '../src/core/temporal-names';
import type { ActivityDeps } from './deps';
import { forEachOf } from './support';

// One page each of the work that spans many deliveries. Every page is safe to run twice.

const RECHECK_PAGE_SIZE = 200;

export type RetryCandidate = Pick<DeliveryState, 'id' | 'kind' | 'round' | 'url' | 'endpointId' | 'eventType'>;

/** Starts an event's deliveries to the next endpoints. */
export async function fanOut(
  deps: ActivityDeps,
  input: EventRequest,
  eventId: string,
  { limit, cursor = '' }: PageQuery,
): Promise<Page<Published['deliveries'][number]>> {
  const event = parsePublishRequest(input);
  const remaining = (await deps.store.endpoints.subscribers(event.account, event.eventType)).filter(
    (id) => id > cursor,
  );
  const page = remaining.slice(0, limit);
  const data = await forEachOf(page, (endpointId) => deliverEvent(deps, event, eventId, endpointId));
  return { data, nextCursor: remaining.length > limit ? (page.at(-1) ?? null) : null };
}

/** Apart from the retry itself, so that a repeat of that still names the rounds that were seen here. */
export async function listForRetry(
  { store }: ActivityDeps,
  filter: DeliveryFilter,
  page: PageQuery,
): Promise<Page<RetryCandidate>> {
  const { data, nextCursor } = await store.history.walk(filter, page);
  return {
    data: data.map(({ id, kind, round, url, endpointId, eventType }) => ({
      id,
      kind,
      round,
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
  await forEachOf(candidates, (candidate) => runs.retry(candidate, { ifRound: candidate.round, ifStatus }));
}

/** Returns the cursor of the next page. */
export async function signalRecheck(
  { store, runs }: ActivityDeps,
  filter: DeliveryFilter,
  cursor?: string,
): Promise<string | null> {
  const { data, nextCursor } = await store.history.walk(filter, { limit: RECHECK_PAGE_SIZE, cursor });
  await forEachOf(data, ({ id }) => runs.signal(id, SIGNALS.recheck));
  return nextCursor;
}
