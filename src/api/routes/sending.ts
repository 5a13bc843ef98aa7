import type { FastifyRequest } from 'fastify';
import { z } from 'zod';
import { SENDER } from '../../core/access';
import { MAX_BATCH_BYTES, MAX_BATCH_ITEMS } from '../../core/batch';
import { isSettled } from '../../core/delivery';
import { eachAt, invalidField } from '../../core/errors';
import { labelSchema, TRACEPARENT, wholeNumberText } from '../../core/fields';
import { checkedRequest, publishRequestSchema, sendRequestSchema, withBody } from '../../core/request';
import { MINUTE, SECOND } from '../../core/time';
import type { ApiOptions, App } from '../context';
import { rawPayloadOf, rawPayloadsOf } from '../json-body';
import { idSchema, recordSchema } from '../responses';

const traceparent = z.string().optional().describe('The W3C trace that the attempts join.');
const headers = z.looseObject({ 'idempotency-key': labelSchema.optional(), traceparent });

const batchHeaders = z.looseObject({
  'idempotency-key': z.never({ error: 'is not for a batch; give each item its own idempotencyKey' }).optional(),
  traceparent,
});
const accepted = { 202: z.object({ ids: z.array(z.string()).describe('In the order of the items.') }) };
const batchOf = <T extends z.ZodType>(item: T) => z.array(item).max(MAX_BATCH_ITEMS);

export function sendingRoutes(app: App, { admin: { deliveries } }: ApiOptions): void {
  // A submission that is waiting answers with the record so far when its caller leaves, or the server does.
  const waits = new Set<AbortController>();
  app.addHook('preClose', async () => {
    for (const wait of waits) wait.abort();
  });

  app.post(
    '/v1/webhooks/deliveries',
    {
      config: SENDER,
      schema: {
        operationId: 'sendWebhook',
        summary: 'Send a webhook',
        headers,
        body: sendRequestSchema,
        response: { 202: idSchema },
      },
    },
    async (request, reply) => {
      await deliveries.assertRoom('webhook', request.body);
      const id = await deliveries.send(checkedRequest(withHeaders(request, request.body), rawPayloadOf(request)));
      return reply.code(202).send({ id });
    },
  );

  app.post(
    '/v1/submissions',
    {
      config: SENDER,
      schema: {
        operationId: 'submitOrder',
        summary: 'Post an order and wait: 200 once it has settled, whatever its status, or 202 after waitMs',
        headers,
        querystring: z.strictObject({ waitMs: wholeNumberText(0, 5 * MINUTE).default(30 * SECOND) }),
        body: sendRequestSchema,
        response: { 200: recordSchema, 202: recordSchema },
      },
    },
    async (request, reply) => {
      await deliveries.assertRoom('submission', request.body);
      const order = checkedRequest(withHeaders(request, request.body), rawPayloadOf(request));
      const wait = new AbortController();
      waits.add(wait);
      reply.raw.once('close', () => {
        waits.delete(wait);
        wait.abort();
      });
      const record = await deliveries.submit(order, request.query.waitMs, wait.signal);
      return reply.code(isSettled(record) ? 200 : 202).send(record);
    },
  );

  app.post(
    '/v1/events',
    {
      config: SENDER,
      schema: {
        operationId: 'publishEvent',
        summary: "Publish an event to an account's endpoints",
        headers,
        body: publishRequestSchema,
        response: { 202: idSchema.extend({ deliveries: z.array(idSchema.extend({ endpointId: z.string() })) }) },
      },
    },
    async (request, reply) => {
      await deliveries.assertRoom('webhook', request.body);
      const event = withBody(withHeaders(request, request.body), rawPayloadOf(request));
      return reply.code(202).send(await deliveries.publish(event));
    },
  );

  app.post(
    '/v1/webhooks/deliveries/batch',
    {
      config: SENDER,
      bodyLimit: MAX_BATCH_BYTES,
      schema: {
        operationId: 'sendBatch',
        summary: 'Send up to 1,000 webhooks, which share a workflow for their first attempts',
        headers: batchHeaders,
        body: z.strictObject({ deliveries: batchOf(sendRequestSchema) }),
        response: accepted,
      },
    },
    async (request, reply) => {
      const rawPayload = rawPayloadsOf(request, 'deliveries');
      const checked = eachAt('deliveries', request.body.deliveries, (item, index) =>
        checkedRequest(item, rawPayload(index)),
      );
      return reply.code(202).send({ ids: await deliveries.sendBatch(checked, traceparentOf(request)) });
    },
  );

  app.post(
    '/v1/events/batch',
    {
      config: SENDER,
      bodyLimit: MAX_BATCH_BYTES,
      schema: {
        operationId: 'publishBatch',
        summary: 'Publish up to 1,000 events, whose deliveries go as batches',
        headers: batchHeaders,
        body: z.strictObject({ events: batchOf(publishRequestSchema) }),
        response: accepted,
      },
    },
    async (request, reply) => {
      const rawPayload = rawPayloadsOf(request, 'events');
      const checked = eachAt('events', request.body.events, (item, index) => withBody(item, rawPayload(index)));
      return reply.code(202).send({ ids: await deliveries.publishBatch(checked, traceparentOf(request)) });
    },
  );
}

function withHeaders<T extends { idempotencyKey?: string; traceparent?: string }>(request: FastifyRequest, body: T): T {
  const { idempotencyKey = request.headers['idempotency-key'], traceparent = traceparentOf(request) } = body;
  if (idempotencyKey !== (request.headers['idempotency-key'] ?? idempotencyKey)) {
    throw invalidField('idempotencyKey', 'differs from the Idempotency-Key header. Give only one.');
  }
  return { ...body, idempotencyKey, traceparent };
}

/** A header that is malformed is ignored, as W3C Trace Context asks. */
function traceparentOf(request: FastifyRequest): string | undefined {
  return TRACEPARENT.exec(String(request.headers.traceparent))?.[0];
}
