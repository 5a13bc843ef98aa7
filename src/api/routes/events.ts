import { z } from 'zod';
import { READ_EVENTS, REPLAY } from '../../core/access';
import { endpointInputSchema } from '../../core/endpoint';
import { eventFilterSchema, replaySchema, subscriptionOf } from '../../core/event';
import { pageQuerySchema } from '../../core/page';
import { isToken } from '../access';
import type { ApiOptions, App } from '../context';
import { eventRecordSchema, eventSummarySchema, pageSchema, idSchema as params, startedJobSchema } from '../responses';

export function eventRoutes(app: App, { admin }: ApiOptions): void {
  app.get(
    '/v1/events',
    {
      config: READ_EVENTS,
      schema: {
        operationId: 'listEvents',
        summary: 'List events, newest first, those that no endpoint took too',
        querystring: eventFilterSchema.extend(pageQuerySchema.shape),
        response: { 200: pageSchema(eventSummarySchema) },
      },
    },
    ({ query: { limit, cursor, ...filter } }) => admin.services.store.events.list(filter, { limit, cursor }),
  );

  app.get(
    '/v1/events/:id',
    {
      config: READ_EVENTS,
      schema: { operationId: 'getEvent', summary: 'Read an event', params, response: { 200: eventRecordSchema } },
    },
    (request) => admin.events.read(request.params.id),
  );

  app.post(
    '/v1/events/preview',
    {
      config: READ_EVENTS,
      schema: {
        operationId: 'previewSubscription',
        summary: "Say which of an account's latest events a subscription would take",
        body: endpointInputSchema.pick({ account: true, eventTypes: true, filter: true }),
        response: { 200: z.object({ data: z.array(eventSummarySchema.extend({ matches: z.boolean() })) }) },
      },
    },
    async ({ body }) => ({ data: await admin.events.preview(body.account, subscriptionOf(body)) }),
  );

  app.post(
    '/v1/webhooks/endpoints/:id/replay',
    {
      config: REPLAY,
      schema: {
        operationId: 'replayEvents',
        summary: 'Send an endpoint the events that it subscribes to and was no recipient of, oldest first',
        params,
        body: replaySchema,
        response: { 200: startedJobSchema, 202: startedJobSchema },
      },
    },
    async (request, reply) => {
      const started = await admin
        .as(request.actor)
        .jobs.replay(await admin.endpoints.read(request.params.id), request.body, {
          byToken: isToken(request),
        });
      return reply.code(request.body.dryRun ? 200 : 202).send(started);
    },
  );
}
