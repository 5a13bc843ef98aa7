import { z } from 'zod';
import type { Status } from './delivery';
import { labelSchema, timeSchema } from './fields';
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
}

export function subscribes({ eventTypes }: Subscription, { eventType }: { eventType: string }): boolean {
  const matches = (pattern: string) =>
    pattern === eventType || pattern === '*' || (pattern.endsWith('.*') && eventType.startsWith(pattern.slice(0, -1)));
  return eventTypes?.some(matches) ?? true;
}
