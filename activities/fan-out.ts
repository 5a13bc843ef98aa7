import type { Page, PageQuery } from '../src/core/filter';
import { type EventRequest, type Published, parsePublishRequest } from '../src/core/request';
import { deliverEvent } from '../src/sending/publish';
import type { ActivityDeps } from './deps';
import { forEachOf } from './heartbeat';

/** Starts an event's deliveries to the next endpoints. */
export async function fanOut(
  deps: ActivityDeps,
  input: EventRequest,
  eventId: string,
  { limit, cursor = '' }: PageQuery,
): Promise<Page<Published['deliveries'][number]>> {
  deps.runs.intake?.admitted(eventId, false);
  const event = parsePublishRequest(input);
  const remaining = (await deps.store.endpoints.subscribers(event.account, event.eventType)).filter(
    (id) => id > cursor,
  );
  const page = remaining.slice(0, limit);
  const data = await forEachOf(page, (endpointId) => deliverEvent(deps, event, eventId, endpointId));
  return { data, nextCursor: remaining.length > limit ? (page.at(-1) ?? null) : null };
}
