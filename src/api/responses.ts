// The shapes of answers, for the OpenAPI document. The type checker holds each to the type that the code returns.
import { z } from 'zod';
import { type OperatorKey, ROLES } from '../core/access';
import { ACTIONS, type AuditEntry } from '../core/audit';
import { SIGNINGS } from '../core/credentials';
import {
  ATTEMPT_ERROR_CODES,
  type Attempt,
  type DeliveryRecord,
  type DeliveryState,
  KINDS,
  REASONS,
  STATUSES,
  WAITS,
} from '../core/delivery';
import { type AttemptCounts, EDITORS, type Endpoint } from '../core/endpoint';
import { ERROR_STATUS } from '../core/errors';
import type { EventRecord, EventSummary, EventType } from '../core/event';
import { JOB_STATUSES, JOB_TYPES, type JobReport } from '../core/job';
import type { LineSummary } from '../core/line';
import { policyChoiceSchema } from '../core/policy-schema';

const text = z.string().nullable();
const time = z.iso.datetime();
const count = z.int();

export const attemptSchema = z
  .object({
    round: count,
    number: count,
    url: z.string(),
    startedAt: time,
    durationMs: count,
    statusCode: count.nullable(),
    error: z.object({ code: z.enum(ATTEMPT_ERROR_CODES), message: z.string() }).nullable(),
    mayHaveArrived: z.boolean(),
    location: text,
    responseBody: text,
  })
  .meta({ title: 'Attempt' }) satisfies z.ZodType<Attempt>;

export const stateSchema = z
  .object({
    id: z.string(),
    kind: z.enum(KINDS),
    status: z.enum(STATUSES),
    reason: z.enum(REASONS).nullable(),
    url: text,
    endpointId: text,
    account: text,
    eventType: text,
    reference: text,
    orderingKey: text,
    policy: z.string(),
    round: count,
    attemptCount: count,
    maxAttempts: count,
    nextAttemptAt: time.nullable(),
    waitingFor: z.enum(WAITS).nullable(),
    expiresAt: time.nullable(),
    mayHaveArrived: z.boolean(),
    sendingSince: time.nullable(),
    lastError: text,
    result: z.object({ orderId: text, statusCode: count, body: z.string() }).nullable(),
    createdAt: time,
    updatedAt: time,
    revision: count,
  })
  .meta({ title: 'DeliveryState' }) satisfies z.ZodType<DeliveryState>;

export const recordSchema = stateSchema
  .extend({
    body: z.string(),
    isCancelPending: z.boolean(),
    workflowId: z.string().describe("Its own workflow, or its batch's."),
    attempts: z.array(attemptSchema).describe('The latest ones, oldest first.'),
    attemptsCursor: text.describe('If there are older attempts, the cursor for …/attempts.'),
    upcoming: z.array(z.object({ number: count, at: time })),
  })
  .meta({ title: 'DeliveryRecord' }) satisfies z.ZodType<DeliveryRecord>;

export const endpointSchema = z
  .object({
    id: z.string(),
    account: z.string(),
    url: z.string(),
    hasBasicAuth: z.boolean(),
    hasOauth2: z.boolean(),
    hasCa: z.boolean(),
    hasClientCertificate: z.boolean(),
    signing: z.enum(SIGNINGS),
    publicKey: text,
    eventTypes: z.array(z.string()).nullable(),
    filter: z.record(z.string(), z.unknown()).nullable(),
    description: text,
    metadata: z.record(z.string(), z.string()),
    locked: z.boolean(),
    merchantGuarded: z.boolean(),
    oldSecretUntil: time.nullable(),
    deactivation: z.object({ cause: z.enum(EDITORS), at: time }).nullable(),
    policy: policyChoiceSchema.nullable(),
    maxAttempts: count.nullable(),
    headerNames: z.array(z.string()),
    active: z.boolean(),
    rateLimit: z.number().nullable(),
    maxConcurrency: count.nullable(),
    failingSince: time.nullable(),
    missedSince: time.nullable(),
    createdAt: time,
    updatedAt: time,
  })
  .meta({ title: 'Endpoint' }) satisfies z.ZodType<Endpoint>;

export const lineSchema = z
  .object({
    length: count,
    behindKey: count,
    oldestSince: time.nullable(),
    waitingFor: z.enum(WAITS).nullable(),
    heldUntil: time.nullable(),
  })
  .meta({ title: 'Line' }) satisfies z.ZodType<LineSummary>;

export const countsSchema = z
  .object({
    successes: count,
    failures: count,
    meanDurationMs: count.nullable(),
  })
  .meta({ title: 'AttemptCounts' }) satisfies z.ZodType<AttemptCounts>;

export const jobSchema = z
  .object({
    id: z.string(),
    type: z.enum(JOB_TYPES),
    status: z.enum(JOB_STATUSES),
    account: text,
    matched: count,
    retried: count,
    blocked: count,
    waiting: count,
    createdAt: time,
  })
  .meta({ title: 'Job' }) satisfies z.ZodType<JobReport>;

export const startedJobSchema = z
  .object({ jobId: text.describe('Null for a dry run.'), matched: count })
  .meta({ title: 'StartedJob' });

export const eventSummarySchema = z
  .object({
    id: z.string(),
    account: z.string(),
    eventType: z.string(),
    reference: text,
    orderingKey: text,
    recipientCount: count,
    createdAt: time,
  })
  .meta({ title: 'EventSummary' }) satisfies z.ZodType<EventSummary>;

export const eventRecordSchema = eventSummarySchema
  .extend({
    body: z.string(),
    deliveries: z.array(
      z.object({ id: z.string(), endpointId: z.string(), status: z.enum(STATUSES).nullable(), isReplay: z.boolean() }),
    ),
  })
  .meta({ title: 'EventRecord' }) satisfies z.ZodType<EventRecord>;

export const eventTypeSchema = z
  .object({
    name: z.string(),
    description: z.string(),
    example: z.unknown(),
    exampleText: text,
  })
  .meta({ title: 'EventType' }) satisfies z.ZodType<EventType>;

export const keySchema = z
  .object({ id: z.string(), name: z.string(), role: z.enum(ROLES), createdAt: time })
  .meta({ title: 'Key' }) satisfies z.ZodType<OperatorKey>;

export const auditEntrySchema = z
  .object({ id: z.string(), at: time, actor: z.string(), action: z.enum(ACTIONS), target: z.string(), account: text })
  .meta({ title: 'AuditEntry' }) satisfies z.ZodType<AuditEntry>;

export const idSchema = z.object({ id: z.string() });
export const emptySchema = z.undefined().describe('Done.');

export const problemSchema = z
  .object({
    title: z.string(),
    status: count,
    code: z.enum(Object.keys(ERROR_STATUS)),
    detail: z.string(),
  })
  .meta({ title: 'Problem' });

export function pageSchema<T extends z.ZodType>(
  item: T,
): z.ZodObject<{ data: z.ZodArray<T>; nextCursor: typeof text }> {
  return z.object({ data: z.array(item), nextCursor: text });
}
