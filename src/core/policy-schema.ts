import { z } from 'zod';
import { headerNameSchema, headerValueSchema, labelSchema, maxAttemptsSchema, wholeNumber } from './fields';
import { DAY, MINUTE } from './time';

const waitSchema = wholeNumber(0, 30 * DAY);
const limitSchema = wholeNumber(1, 5 * MINUTE);

const backoffSchema = z.discriminatedUnion(
  'type',
  [
    z.strictObject({
      type: z.literal('table'),
      waitsMs: z.array(waitSchema).min(1, 'needs at least one wait').max(99),
      /** The wait once the table has run out. Default: its last one. */
      thenMs: waitSchema.optional(),
    }),
    z.strictObject({
      type: z.literal('exponential'),
      initialMs: wholeNumber(1, DAY),
      factor: z.number().min(1).max(100),
      maxMs: wholeNumber(1, 30 * DAY),
    }),
    z.strictObject({
      type: z.literal('polynomial'),
      unitMs: wholeNumber(1, DAY),
      exponent: z.number().min(0).max(10),
    }),
  ],
  { error: 'must be "table", "exponential" or "polynomial"' },
);

const signatureSchema = z.strictObject({
  header: headerNameSchema,
  algorithm: z.enum(['sha1', 'sha256', 'sha512']),
  encoding: z.enum(['hex', 'base64']),
  prefix: headerValueSchema.max(100).optional(),
});

export const policySchema = z.strictObject({
  maxAttempts: maxAttemptsSchema,
  /** The wait before attempt 1. */
  initialDelayMs: waitSchema,
  backoff: backoffSchema,
  /** Each wait varies by up to this fraction either way: 0.1 is ±10%. */
  jitter: z.number().min(0).max(1),
  /** One wall-clock deadline over the whole attempt. */
  timeoutMs: limitSchema,
  dialTimeoutMs: limitSchema,
  tlsTimeoutMs: limitSchema,
  /** Answers that end the delivery at once. */
  terminalStatuses: z
    .array(
      z.union([wholeNumber(300, 599), z.enum(['3xx', '4xx', '5xx'])], {
        error: 'must be a status from 300 to 599, or "3xx", "4xx" or "5xx"',
      }),
    )
    .max(300),
  honorRetryAfter: z.boolean(),
  /** How long a permanently failed webhook's workflow stays open for a `retry` signal. */
  holdFailedMs: wholeNumber(0, 90 * DAY),
  /** A failed webhook deactivates its endpoint if that has had nothing but failures for this long. Default: never. */
  disableAfterMs: wholeNumber(1, 365 * DAY).nullish(),
  idHeader: headerNameSchema.nullable(),
  eventTypeHeader: headerNameSchema.nullable(),
  signature: signatureSchema.nullable(),
  /** The three standard headers go out under this prefix as well: `svix` gives `svix-id`, and so on. */
  aliasPrefix: z
    .string()
    .regex(/^[a-z\d]+(-[a-z\d]+)*$/i, 'must be the start of a header name, such as svix')
    .max(50)
    .nullish(),
  /** Where a submission's answer has the order's id. Default: `order_id`. */
  orderIdPath: labelSchema
    .regex(/^[^.]+(\.[^.]+)*$/, 'must be keys with dots between, such as data.order.id')
    .optional(),
});

export const customPolicySchema = policySchema.partial().extend({ extends: labelSchema.optional() });

export const policyChoiceSchema = z.union([labelSchema, customPolicySchema], {
  error: 'must be the name of a policy, or a policy object',
});

export type Backoff = z.infer<typeof backoffSchema>;
export type SignatureFormat = z.infer<typeof signatureSchema>;
export type Policy = z.infer<typeof policySchema>;
/** A policy whose missing fields come from the one that it `extends`. */
export type CustomPolicy = z.infer<typeof customPolicySchema>;
export type PolicyChoice = z.infer<typeof policyChoiceSchema>;
