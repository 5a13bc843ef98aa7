import type { DeliveryState } from '../src/core/delivery';
import type { DeliveryFilter, Page, PageQuery } from '../src/core/filter';
import { deliveryId } from '../src/core/ids';
import { type EventRequest, type Published, parsePublishRequest } from '../src/core/request';
import { SIGNALS } from '../src/core/temporal-names';
import type { ActivityDeps } from './deps';
import { forEachOf } from './support';

// One page each of the work that spans many deliveries. Every page is safe to run twice.

const RECHECK_PAGE_SIZE = 200;

export type RetryCandidate = Pick<DeliveryState, 'id' | 'kind' | 'round' | 'url' | 'endpointId' | 'eventType'>;

/** Starts an event's deliveries to the next endpoints. Their ids derive from its key, so a repeat starts none twice. */
export async function fanOut(
  { store, runs }: ActivityDeps,
  input: EventRequest,
  eventId: string,
  { limit, cursor = '' }: PageQuery,
): Promise<Page<Published['deliveries'][number]>> {
  const event = parsePublishRequest(input);
  const remaining = (await store.endpoints.subscribers(event.account, event.eventType)).filter((id) => id > cursor);
  const page = remaining.slice(0, limit);
  const data = await forEachOf(page, async (endpointId) => {
    const request = { ...event, endpointId, idempotencyKey: eventId };
    const id = deliveryId('webhook', request);
    // The log knows a key for longer than Temporal does.
    const isRepeat = event.idempotencyKey !== undefined && (await store.log.holds(id, event.body));
    if (!isRepeat) await runs.start('webhook', request, id);
    return { id, endpointId };
  });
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
