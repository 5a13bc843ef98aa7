import type { Page, PageQuery } from '../../src/core/page';
import { type EventRequest, type Published, parsePublishRequest } from '../../src/core/request';
import { deliverEvent, recordEvent } from '../../src/sending/publish';
import type { ActivityDeps } from '../deps';
import { forEachOf } from '../heartbeat';
import { doomIfErased } from './doomed-runs';

/** Stores an event, and starts its deliveries to the next endpoints. */
export async function fanOut(
  deps: ActivityDeps,
  input: EventRequest,
  eventId: string,
  { limit, cursor = '' }: PageQuery,
): Promise<Page<Published['deliveries'][number]>> {
  deps.runs.intake?.admitted(eventId, false);
  try {
    const event = await recordEvent(deps, eventId, parsePublishRequest(input));
    const remaining = event.recipients.filter(({ endpointId }) => endpointId > cursor);
    const data = remaining.slice(0, limit);
    await forEachOf(data, (recipient) => deliverEvent(deps, event, recipient));
    return { data, nextCursor: remaining.length > limit ? (data.at(-1)?.endpointId ?? null) : null };
  } catch (error) {
    await doomIfErased(deps, eventId, error);
    throw error;
  }
}
