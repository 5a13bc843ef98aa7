import { z } from 'zod';
import { bodyOf } from './body';
import type { Kind, Status } from './delivery';
import { invalidField } from './errors';
import {
  headersSchema,
  headerValueSchema,
  idSchema,
  labelSchema,
  maxAttemptsSchema,
  statusesSchema,
  TRACEPARENT,
  timeSchema,
  urlSchema,
  wholeNumber,
} from './fields';
import { policyChoiceSchema } from './policy-schema';
import { validate } from './validate';

const CREDENTIAL_HEADER = /^(authorization|proxy-authorization|cookie)$/i;
const USE_AN_ENDPOINT =
  'which would be stored in Temporal in the clear. Keep it on an endpoint, where it is encrypted, and pass endpointId.';

const content = {
  payload: z.unknown().optional().describe('Any JSON value, at most 512 KiB. It is sent byte for byte as written.'),
  body: z.string().optional().describe('Text to send as it is, in place of payload.'),
  contentType: headerValueSchema.min(1).max(255).optional().describe('Default: application/json.'),
  reference: labelSchema.optional().describe('Your own handle, such as an order id, to search by.'),
  idempotencyKey: labelSchema.optional(),
  orderingKey: labelSchema.optional().describe('Webhooks with the same destination and key arrive in order.'),
  traceparent: z
    .string()
    .regex(TRACEPARENT, 'must be a W3C traceparent: 00, a trace id, a span id and flags, in hex with - between')
    .optional()
    .describe('The trace that its attempts join. Default: the traceparent header.'),
};

export const sendRequestSchema = z
  .strictObject({
    url: urlSchema.optional(),
    endpointId: idSchema.optional(),
    ...content,
    policy: policyChoiceSchema.optional(),
    maxAttempts: maxAttemptsSchema.optional(),
    eventType: labelSchema.optional(),
    account: labelSchema.optional(),
    headers: headersSchema.optional(),
    deliverAt: timeSchema.optional(),
    expiresAt: timeSchema.optional(),
    notify: z.strictObject({ workflowId: labelSchema, signal: labelSchema }).optional(),
  })
  .meta({ title: 'SendRequest' });

export const publishRequestSchema = z
  .strictObject({ account: labelSchema, eventType: labelSchema, ...content })
  .meta({ title: 'PublishRequest' });

export const retryOptionsSchema = z.strictObject({
  ifRound: wholeNumber(1, 2 ** 31 - 1)
    .optional()
    .describe('Do nothing unless the delivery is still in this round.'),
  ifStatus: statusesSchema.optional().describe('Do nothing unless the delivery has one of these statuses.'),
});

export interface RetryOptions {
  /** Do nothing unless the delivery is still in this round. */
  ifRound?: number;
  /** Do nothing unless the delivery has one of these statuses. */
  ifStatus?: Status[];
}

/** What a caller hands to `send` or `submit`. */
export type SendRequest = z.infer<typeof sendRequestSchema>;
/** What a caller hands to `publish`. */
export type PublishRequest = z.infer<typeof publishRequestSchema>;

type WithBody<T> = Omit<T, 'payload'> & { body: string };
/** A checked request with its bytes fixed: the argument of a delivery's workflow. */
export type DeliveryRequest = WithBody<SendRequest>;
export type EventRequest = WithBody<PublishRequest>;

export interface Published {
  /** The event's. */
  id: string;
  deliveries: { id: string; endpointId: string }[];
}

type RawPayload = Parameters<typeof bodyOf>[1];

export function parseSendRequest(input: unknown): DeliveryRequest {
  return checkedRequest(validate(sendRequestSchema, input));
}

export function parsePublishRequest(input: unknown): EventRequest {
  return withBody(validate(publishRequestSchema, input));
}

/** The checks that span fields, for a request that has passed its schema. */
export function checkedRequest(valid: SendRequest, rawPayload?: RawPayload): DeliveryRequest {
  const request = withBody(valid, rawPayload);
  const { url, endpointId, headers = {}, deliverAt, expiresAt } = request;
  if (url === undefined && endpointId === undefined) throw invalidField('url', 'required. Give url or endpointId.');
  if (url !== undefined && endpointId !== undefined) throw invalidField('url', 'give url or endpointId, not both.');
  const parsed = url === undefined ? undefined : new URL(url);
  if (parsed?.username || parsed?.password) throw invalidField('url', `holds a user or password, ${USE_AN_ENDPOINT}`);
  const credential = Object.keys(headers).find((name) => CREDENTIAL_HEADER.test(name));
  if (credential) throw invalidField(`headers.${credential}`, `is a credential, ${USE_AN_ENDPOINT}`);
  if (deliverAt && expiresAt && Date.parse(expiresAt) <= Date.parse(deliverAt)) {
    throw invalidField('expiresAt', 'must be later than deliverAt.');
  }
  return request;
}

export function assertFitsKind(kind: Kind, { orderingKey }: Pick<SendRequest, 'orderingKey'>): void {
  if (kind === 'submission' && orderingKey !== undefined) {
    throw invalidField('orderingKey', 'is for webhooks and events. To keep orders in order, wait for each result.');
  }
}

export function withBody<T extends { payload?: unknown; body?: string }>(
  request: T,
  rawPayload?: RawPayload,
): WithBody<T> {
  const { payload: _, ...fields } = request;
  return { ...fields, body: bodyOf(request, rawPayload) };
}
