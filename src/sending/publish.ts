import { publishThroughWorker, startDelivery } from '../client/start-once';
import { type Item, inPages, MAX_BATCH_BYTES } from '../core/batch';
import { eachAt, erased, idempotencyConflict } from '../core/errors';
import type { Recipient } from '../core/event';
import { deliveryId, eventId, randomId } from '../core/ids';
import type { DeliveryRequest, EventRequest, Published } from '../core/request';
import { inSendingSpan } from '../core/tracing';
import type { StoredEvent } from '../store/events';
import { admitBatch, OrderedClock } from './batch';
import { findRepeat, findRepeats } from './repeats';
import type { Services } from './services';

/** Calls `check` for each event. A batch's names the place of the one that fails. */
type CheckEach = (items: Item<EventRequest>[], check: (item: Item<EventRequest>) => void) => void;

/** Sends an event to each endpoint that takes it, with a workflow for each delivery. */
export function publishEvent(services: Services, request: EventRequest): Promise<Published> {
  return inSendingSpan('postrider.publish', request, (traced) => publish(services, traced));
}

async function publish(services: Services, request: EventRequest): Promise<Published> {
  const [endpointIds = []] = await services.store.endpoints.subscribers([request]);
  if (endpointIds.length > 1) return publishThroughWorker(services.runs, request);
  // One start cannot be left half done, so the usual account is spared a second workflow.
  const event = await recordEvent(services, eventId(request), request);
  await orForget(services, [{ id: event.id, request }], async () => {
    for (const recipient of event.recipients) await deliverEvent(services, event, recipient);
  });
  return { id: event.id, deliveries: event.recipients };
}

/** Stores events, and admits their deliveries as batches. A bad event refuses all. */
export async function publishBatch(services: Services, items: Item<EventRequest>[], offset?: number): Promise<void> {
  const events = await recordEvents(services, items, (all, check) => eachAt('events', all, check, offset));
  function* deliveries(): Generator<Item<DeliveryRequest>> {
    for (const event of events) for (const recipient of event.recipients) yield deliveryOf(event, recipient);
  }
  let isFirst = true;
  for await (const page of inPages(deliveries(), ({ request }) => request.body.length, MAX_BATCH_BYTES)) {
    // Only a caller who is told of the failure can make up for it. The SDK's page is repeated with the same ids.
    await orForget(services, isFirst && offset === undefined ? items : [], () => admitBatch(services, page));
    isFirst = false;
  }
}

export async function recordEvent(services: Services, id: string, request: EventRequest): Promise<StoredEvent> {
  const [event] = await recordEvents(services, [{ id, request }], (all, check) => all.forEach(check));
  if (!event) throw erased(id);
  return event;
}

/** Starts an event's delivery to one endpoint, unless it has been. */
export async function deliverEvent({ store, runs }: Services, event: StoredEvent, recipient: Recipient): Promise<void> {
  const { id, request } = deliveryOf(event, recipient);
  if (await store.erasures.covers({ ...event.request, id: event.id, createdAt: event.createdAt }))
    throw erased(event.id);
  // The log knows a key for longer than Temporal does.
  if (!(await findRepeat(store, id, request))) await startDelivery(runs, 'webhook', request, id);
}

/** The same event and endpoint give the same delivery, in every release. */
export function recipientOf(idOfEvent: string, endpointId: string): Recipient {
  return { id: deliveryId('webhook', { endpointId, idempotencyKey: idOfEvent }), endpointId };
}

/** Stores each event with the recipients that it has now. One that is there keeps its own, or is a conflict; one that was erased is left out. */
async function recordEvents(
  services: Services,
  items: Item<EventRequest>[],
  checkEach: CheckEach,
): Promise<StoredEvent[]> {
  const { store } = services;
  const events = await store.events.findAll(items.map(({ id }) => id));
  const gone = await store.erasures.among(items.filter(({ id }) => !events.has(id)));
  const unseen = items.filter(({ id }) => !events.has(id) && !gone.has(id));
  const subscribers = await store.endpoints.subscribers(unseen.map(({ request }) => request));
  const clock = new OrderedClock();
  const fresh: StoredEvent[] = [];
  for (const [index, { id, request }] of unseen.entries()) {
    if (events.has(id)) continue;
    // Ids in sequence keep a burst's rows together, and without a key nothing needs to derive them again.
    const isInSequence = items.length > 1 && request.idempotencyKey === undefined;
    const toRecipient = (endpointId: string) =>
      isInSequence ? { id: randomId('msg'), endpointId } : recipientOf(id, endpointId);
    const createdAt = clock.next(request.orderingKey && `${request.account} ${request.orderingKey}`);
    const event = { id, request, createdAt, recipients: (subscribers[index] ?? []).map(toRecipient), replays: [] };
    events.set(id, event);
    fresh.push(event);
  }

  // Release 0.1.0 stored no events, so the key of one of its own shows only in its deliveries.
  const keyed = fresh.filter(({ request }) => request.idempotencyKey !== undefined);
  const repeats = await findRepeats(
    store,
    keyed.flatMap((event) => event.recipients.map((each) => deliveryOf(event, each))),
  );
  checkEach(items, ({ id, request }) => {
    if (gone.has(id)) return;
    const { request: first, recipients } = events.get(id) as StoredEvent;
    const differs = first.eventType !== request.eventType || first.body !== request.body;
    if (differs || recipients.some((each) => repeats.get(each.id)?.isConflict)) throw idempotencyConflict(id);
  });

  // Another publish with one of these keys may have come between the look and the write.
  if ((await store.events.insert(fresh)).size < fresh.length) return recordEvents(services, items, checkEach);
  await clock.passed();
  return [...new Set(items.flatMap(({ id }) => events.get(id) ?? []))];
}

function deliveryOf({ id: idOfEvent, request }: StoredEvent, { id, endpointId }: Recipient): Item<DeliveryRequest> {
  return { id, request: { ...request, endpointId, idempotencyKey: idOfEvent } };
}

/** An event without a key cannot be repeated, so if its deliveries could not start it must not stay behind as sent. */
async function orForget({ store }: Services, items: Item<EventRequest>[], start: () => Promise<void>): Promise<void> {
  try {
    await start();
  } catch (error) {
    const ids = items.filter(({ request }) => request.idempotencyKey === undefined).map(({ id }) => id);
    await store.events.delete(ids).catch(() => {});
    throw error;
  }
}
