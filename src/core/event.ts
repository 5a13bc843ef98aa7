import { z } from 'zod';
import { type ContentFilter, filterTestOf } from './content-filter';
import type { Status } from './delivery';
import { labelSchema, textSchema, timeSchema } from './fields';
import { deliveryFilterSchema } from './filter';

export const eventFilterSchema = deliveryFilterSchema.pick({
  account: true,
  eventType: true,
  reference: true,
  since: true,
  until: true,
});

export const replaySchema = z.strictObject({
  since: timeSchema.describe('Published at or after this time.'),
  until: timeSchema.optional().describe('Published before this time. Default: now.'),
  dryRun: z.boolean().optional().describe('Only count.'),
});

export const eventPatternSchema = labelSchema.regex(
  /^([^*]+|([^*]+\.)?\*)$/,
  'may use * only alone, for every type, or at the end after a dot, as in payment.*',
);

export type EventFilter = z.infer<typeof eventFilterSchema>;
export type ReplayRequest = z.infer<typeof replaySchema>;

export interface Recipient {
  /** The delivery's. */
  id: string;
  endpointId: string;
}

export interface EventSummary {
  id: string;
  account: string;
  eventType: string;
  reference: string | null;
  orderingKey: string | null;
  /** How many endpoints took it when it was published. */
  recipientCount: number;
  createdAt: string;
}

export interface EventRecord extends EventSummary {
  body: string;
  /** Those of replays too. `status` is null until a worker has admitted the delivery. */
  deliveries: (Recipient & { status: Status | null; isReplay: boolean })[];
}

/** What decides which events an endpoint gets. */
export interface Subscription {
  eventTypes: string[] | null;
  /** As JSON text. */
  filter: string | null;
}

export function subscriptionOf({
  eventTypes,
  filter,
}: {
  eventTypes?: string[] | null;
  filter?: ContentFilter | null;
}): Subscription {
  return { eventTypes: eventTypes ?? null, filter: filter ? JSON.stringify(filter) : null };
}

/** Returns the test of whether a subscription takes this event. */
export function matcherOf({
  eventType,
  body,
}: {
  eventType: string;
  body: string;
}): (subscription: Subscription) => boolean {
  const isOfType = (pattern: string) =>
    pattern === eventType || pattern === '*' || (pattern.endsWith('.*') && eventType.startsWith(pattern.slice(0, -1)));
  const passes = filterTestOf(body);
  return ({ eventTypes, filter }) => (eventTypes?.some(isOfType) ?? true) && (filter === null || passes(filter));
}

export const eventTypeInputSchema = z.strictObject({
  description: textSchema(2000),
  example: z.unknown().optional().describe('Any JSON value. A test sends it byte for byte as written.'),
});

/** An entry of the catalogue. */
export interface EventType {
  name: string;
  description: string;
  example: unknown;
  /** The example as it was written, with its digits and its order. */
  exampleText: string | null;
}
