import { matcherOf, subscriptionOf } from '../core/event';
import type { ReplayFilter } from '../core/job';
import type { Page, PageQuery } from '../core/page';
import type { StoredEvent } from '../store/events';
import type { Services } from './services';

/** Of one page of the account's events, oldest first, those that the endpoint subscribes to and has not been sent. */
export async function missedEvents(
  { store }: Services,
  { endpointId, ...filter }: ReplayFilter,
  page: PageQuery,
): Promise<Page<StoredEvent>> {
  const endpoint = await store.endpoints.find(endpointId);
  if (!endpoint) return { data: [], nextCursor: null };
  const { data, nextCursor } = await store.events.walk(filter, page);
  const subscription = subscriptionOf(endpoint);
  const wasSent = ({ recipients, replays }: StoredEvent) =>
    [...recipients, ...replays].some((each) => each.endpointId === endpointId);
  return { data: data.filter((event) => !wasSent(event) && matcherOf(event.request)(subscription)), nextCursor };
}
