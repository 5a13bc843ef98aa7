import type { FastifyRequest } from 'fastify';
import { z } from 'zod';
import { isSettled } from '../../core/delivery';
import { invalidField } from '../../core/errors';
import { labelSchema, wholeNumberText } from '../../core/fields';
import { checkedRequest, publishRequestSchema, sendRequestSchema, withBody } from '../../core/request';
import { MINUTE, SECOND } from '../../core/time';
import type { ApiOptions, App } from '../context';
import { rawPayloadOf } from '../json-body';
import { idSchema, recordSchema } from '../responses';

const headers = z.looseObject({ 'idempotency-key': labelSchema.optional() });

export function sendingRoutes(app: App, { admin: { deliveries } }: ApiOptions): void {
  // A submission that is waiting answers with the record so far when its caller leaves, or the server does.
  const waits = new Set<AbortController>();
  app.addHook('preClose', async () => {
    for (const wait of waits) wait.abort();
  });

  app.post(
    '/v1/webhooks/deliveries',
    { schema: { summary: 'Send a webhook', headers, body: sendRequestSchema, response: { 202: idSchema } } },
    async (request, reply) => {
      await deliveries.assertRoom('webhook', request.body);
      const id = await deliveries.send(checkedRequest(withKey(request, request.body), rawPayloadOf(request)));
      return reply.code(202).send({ id });
    },
  );

  app.post(
    '/v1/submissions',
    {
      schema: {
        summary: 'Post an order and wait: 200 once it has settled, whatever its status, or 202 after waitMs',
        headers,
        querystring: z.strictObject({ waitMs: wholeNumberText(0, 5 * MINUTE).default(30 * SECOND) }),
        body: sendRequestSchema,
        response: { 200: recordSchema, 202: recordSchema },
      },
    },
    async (request, reply) => {
      await deliveries.assertRoom('submission', request.body);
      const order = checkedRequest(withKey(request, request.body), rawPayloadOf(request));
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
      schema: {
        summary: "Publish an event to an account's endpoints",
        headers,
        body: publishRequestSchema,
        response: { 202: z.object({ deliveries: z.array(idSchema.extend({ endpointId: z.string() })) }) },
      },
    },
    async (request, reply) => {
      await deliveries.assertRoom('webhook', request.body);
      const event = withBody(withKey(request, request.body), rawPayloadOf(request));
      return reply.code(202).send(await deliveries.publish(event));
    },
  );
}

function withKey<T extends { idempotencyKey?: string }>(request: FastifyRequest, body: T): T {
  const header = request.headers['idempotency-key'] as string | undefined;
  if (header === undefined) return body;
  if ((body.idempotencyKey ?? header) !== header) {
    throw invalidField('idempotencyKey', 'differs from the Idempotency-Key header. Give only one.');
  }
  return { ...body, idempotencyKey: header };
}
