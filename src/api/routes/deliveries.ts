import { z } from 'zod';
import { forbidden, READ, RETRY, SENDER } from '../../core/access';
import { type DeliveryState, STATUSES, type Status } from '../../core/delivery';
import { bulkRetrySchema, deliveryFilterSchema } from '../../core/filter';
import { pageQuerySchema } from '../../core/page';
import { retryOptionsSchema } from '../../core/request';
import { meets } from '../../core/transitions';
import { isToken } from '../access';
import type { ApiOptions, App } from '../context';
import { attemptSchema, idSchema, pageSchema, recordSchema, startedJobSchema, stateSchema } from '../responses';

const PATH = '/v1/webhooks/deliveries';
const params = idSchema;
const FAILED: Status[] = ['failed', 'permanently_failed'];

export function deliveryRoutes(app: App, { admin }: ApiOptions): void {
  const { deliveries } = admin;

  app.get(
    PATH,
    {
      config: READ,
      schema: {
        operationId: 'listDeliveries',
        summary: 'List deliveries, newest first',
        querystring: deliveryFilterSchema.extend(pageQuerySchema.shape),
        response: { 200: pageSchema(stateSchema) },
      },
    },
    (request) => {
      const { limit, cursor, ...filter } = request.query;
      return admin.services.store.history.list(filter, { limit, cursor });
    },
  );

  app.get(
    `${PATH}/:id`,
    {
      config: READ,
      schema: { operationId: 'getDelivery', summary: 'Read a delivery', params, response: { 200: recordSchema } },
    },
    (request) => deliveries.read(request.params.id),
  );

  app.get(
    `${PATH}/:id/attempts`,
    {
      config: READ,
      schema: {
        operationId: 'listAttempts',
        summary: "A delivery's attempts, newest first",
        params,
        querystring: pageQuerySchema,
        response: { 200: pageSchema(attemptSchema) },
      },
    },
    async ({ params: { id }, query }) => admin.services.store.history.attempts((await deliveries.read(id)).id, query),
  );

  app.post(
    `${PATH}/:id/retry`,
    {
      config: RETRY,
      schema: {
        operationId: 'retryDelivery',
        summary: 'Start a new round now',
        params,
        body: retryOptionsSchema.nullish(),
        response: { 202: idSchema.extend({ accepted: z.boolean().describe('False if a condition was not met.') }) },
      },
    },
    async ({ params: { id }, body, account, actor }, reply) => {
      const { deliveries } = admin.as(actor);
      if (account === undefined)
        return reply.code(202).send({ id, accepted: await deliveries.retry({ id }, body ?? {}) });
      const seen = await deliveries.read(id);
      // The second half of a double click finds a new round, and does nothing; that is no fault.
      const isMet = meets(seen, { ifStatus: STATUSES, ...body });
      assertFailedWebhooks(seen.kind, isMet ? [seen.status] : []);
      const accepted = isMet && (await deliveries.retry(seen, { ifRound: seen.round, ifStatus: FAILED }));
      return reply.code(202).send({ id, accepted });
    },
  );

  app.post(
    `${PATH}/:id/cancel`,
    {
      config: SENDER,
      schema: {
        operationId: 'cancelDelivery',
        summary: 'Cancel a delivery',
        params,
        body: z.strictObject({}).nullish(),
        response: {
          202: idSchema.extend({
            status: z
              .enum(STATUSES)
              .nullable()
              .describe('Unless it is cancelled or success, the cancel still waits for an attempt.'),
          }),
        },
      },
    },
    async (request, reply) => {
      const status = (await admin.as(request.actor).deliveries.cancel(request.params)) ?? null;
      return reply.code(202).send({ id: request.params.id, status });
    },
  );

  app.post(
    `${PATH}/retry`,
    {
      config: RETRY,
      schema: {
        operationId: 'retryDeliveries',
        summary: 'Retry all that match, oldest first; by default only failed and permanently failed webhooks',
        body: bulkRetrySchema.nullish(),
        response: { 200: startedJobSchema, 202: startedJobSchema },
      },
    },
    async (request, reply) => {
      const asked = request.body ?? {};
      const byToken = isToken(request);
      if (byToken) assertFailedWebhooks(asked.kind ?? 'webhook', asked.status ?? []);
      if (byToken && asked.ratePerSecond !== undefined) throw forbidden();
      return reply
        .code(asked.dryRun ? 200 : 202)
        .send(await admin.as(request.actor).jobs.retryMatching(asked, { byToken }));
    },
  );
}

/** All that an account's token may retry. */
function assertFailedWebhooks(kind: DeliveryState['kind'], statuses: Status[]): void {
  if (kind !== 'webhook' || statuses.some((status) => !FAILED.includes(status)))
    throw forbidden('A token retries only webhooks that have failed.');
}
