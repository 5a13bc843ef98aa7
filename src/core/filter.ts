import { z } from 'zod';
import { KINDS } from './delivery';
import { idSchema, labelSchema, statusesSchema, timeSchema, wholeNumber, wholeNumberText } from './fields';

export const deliveryFilterSchema = z.strictObject({
  status: statusesSchema.optional(),
  kind: z.enum(KINDS).optional(),
  account: labelSchema.optional(),
  endpointId: idSchema.optional(),
  eventType: labelSchema.optional(),
  reference: labelSchema.optional(),
  since: timeSchema.optional().describe('Created at or after this time.'),
  until: timeSchema.optional().describe('Created before this time.'),
});

export const pageQuerySchema = z.strictObject({
  limit: wholeNumberText(1, 250).default(50),
  cursor: z.string().max(400).optional().describe('The nextCursor of the page before.'),
});

export const bulkRetrySchema = deliveryFilterSchema.extend({
  dryRun: z.boolean().optional().describe('Only count.'),
  ratePerSecond: wholeNumber(1, 1000).optional().describe('The most retries to start in a second. Default: 50.'),
});

export type DeliveryFilter = z.infer<typeof deliveryFilterSchema>;
export type BulkRetryRequest = z.infer<typeof bulkRetrySchema>;

export interface PageQuery {
  limit: number;
  cursor?: string;
}

export interface Page<T> {
  data: T[];
  nextCursor: string | null;
}

export const JOB_STATUSES = ['running', 'completed', 'stopped'] as const;

/** A bulk retry's progress. */
export interface Job {
  id: string;
  status: (typeof JOB_STATUSES)[number];
  account: string | null;
  /** How many deliveries matched when the job began. Those that succeed before their turn are passed over. */
  matched: number;
  retried: number;
}

/** The argument of a bulk retry's workflow, which carries its progress from one run to the next. */
export interface BulkRetryInput extends Pick<Job, 'matched' | 'retried'> {
  filter: DeliveryFilter;
  ratePerSecond: number;
  cursor?: string;
}
