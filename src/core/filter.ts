import { z } from 'zod';
import { KINDS } from './delivery';
import { idSchema, labelSchema, statusesSchema, timeSchema, wholeNumber } from './fields';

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

export const bulkRetrySchema = deliveryFilterSchema.extend({
  dryRun: z.boolean().optional().describe('Only count.'),
  ratePerSecond: wholeNumber(1, 1000).optional().describe('The most retries to start in a second. Default: 50.'),
});

export const erasureSchema = z.strictObject({
  account: labelSchema,
  reference: labelSchema.optional().describe("Left out: all of the account's, with its endpoints and tokens."),
});

export const auditFilterSchema = deliveryFilterSchema.pick({ account: true, since: true, until: true }).extend({
  target: labelSchema.optional().describe('The id or name of what was acted on.'),
});

export type AuditFilter = z.infer<typeof auditFilterSchema>;
export type DeliveryFilter = z.infer<typeof deliveryFilterSchema>;
export type BulkRetryRequest = z.infer<typeof bulkRetrySchema>;
