import { notFound } from '../core/errors';
import { type EventRecord, type EventSummary, type EventType, matcherOf, type Subscription } from '../core/event';
import { ID_PATTERN } from '../core/ids';
import { toIso } from '../core/time';
import type { Services } from '../sending/services';
import { audited } from './audited';

const PREVIEWED = 20;

export class EventOperations {
  constructor(private readonly services: Services) {}

  /** Puts a type in the catalogue. `example` is JSON text. */
  describeType(name: string, description: string, example: string | null): Promise<EventType> {
    return audited(this.services, async ({ eventTypes }, note) => {
      await note('event_type.put', name);
      return eventTypes.put({ name, description, example });
    });
  }

  deleteType(name: string): Promise<void> {
    return audited(this.services, async ({ eventTypes }, note) => {
      if (!(await eventTypes.delete(name))) throw notFound('event type', name);
      await note('event_type.delete', name);
    });
  }

  /** The account's latest events, each with whether an endpoint with this subscription would have taken it. */
  async preview(account: string, subscription: Subscription): Promise<(EventSummary & { matches: boolean })[]> {
    const { events } = this.services.store;
    const { data } = await events.list({ account }, { limit: PREVIEWED });
    const stored = await events.findAll(data.map(({ id }) => id));
    return data.flatMap((summary) => {
      const request = stored.get(summary.id)?.request;
      return request ? [{ ...summary, matches: matcherOf(request)(subscription) }] : [];
    });
  }

  /** With `ofAccount`, another account's event is not found. */
  async read(id: string, ofAccount?: string): Promise<EventRecord> {
    const { events, log } = this.services.store;
    const event = ID_PATTERN.test(id) ? (await events.findAll([id])).get(id) : undefined;
    if (!event || (ofAccount ?? event.request.account) !== event.request.account) throw notFound('event', id);
    const { request, recipients, replays } = event;
    const { account, eventType, reference = null, orderingKey = null, body } = request;
    const all = [...recipients, ...replays];
    const stored = await log.findAll(all.map((recipient) => recipient.id));
    const deliveries = all.map((recipient, index) => {
      return {
        ...recipient,
        status: stored.get(recipient.id)?.present.status ?? null,
        isReplay: index >= recipients.length,
      };
    });
    const createdAt = toIso(event.createdAt);
    return {
      id,
      account,
      eventType,
      reference,
      orderingKey,
      recipientCount: recipients.length,
      createdAt,
      body,
      deliveries,
    };
  }
}
