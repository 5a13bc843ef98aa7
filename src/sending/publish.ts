import { publishThroughWorker, startDelivery } from '../client/start-once';
import { deliveryId, eventId } from '../core/ids';
import type { EventRequest, Published } from '../core/request';
import { findRepeat } from './repeats';
import type { Services } from './services';

/** Sends an event to each endpoint that takes it. */
export async function publishEvent(services: Services, event: EventRequest): Promise<Published> {
  const endpointIds = await services.store.endpoints.subscribers(event.account, event.eventType);
  if (endpointIds.length > 1) return publishThroughWorker(services.runs, event);
  // One start cannot be left half done, so the usual account is spared a second workflow.
  const id = eventId(event);
  return {
    deliveries: await Promise.all(endpointIds.map((endpointId) => deliverEvent(services, event, id, endpointId))),
  };
}

/** Starts an event's delivery to one endpoint. Its id derives from the event's, so a repeat starts nothing. */
export async function deliverEvent(
  { store, runs }: Services,
  event: EventRequest,
  idOfEvent: string,
  endpointId: string,
): Promise<Published['deliveries'][number]> {
  const request = { ...event, endpointId, idempotencyKey: idOfEvent };
  const id = deliveryId('webhook', request);
  // The log knows a key for longer than Temporal does.
  const isRepeat = event.idempotencyKey !== undefined && (await findRepeat(store, id, request));
  if (!isRepeat) await startDelivery(runs, 'webhook', request, id);
  return { id, endpointId };
}
