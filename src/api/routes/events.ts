import { eventFilterSchema, replaySchema } from '../../core/event';
import { pageQuerySchema } from '../../core/filter';
import { accountFilter } from '../access';
import type { ApiOptions, App } from '../context';
import { eventRecordSchema, eventSummarySchema, pageSchema, idSchema as params, startedJobSchema } from '../responses';

export function eventRoutes(app: App, { admin }: ApiOptions): void {
  app.get(
    '/v1/events',
    {
      schema: {
        summary: 'List events, newest first, those that no endpoint took too',
        querystring: eventFilterSchema.extend(pageQuerySchema.shape),
        response: { 200: pageSchema(eventSummarySchema) },
      },
    },
    (request) => {
      const { limit, cursor, ...filter } = request.query;
      return admin.services.store.events.list(
        { ...filter, account: accountFilter(request, filter.account) },
        { limit, cursor },
      );
    },
  );

  app.get(
    '/v1/events/:id',
    { schema: { summary: 'Read an event', params, response: { 200: eventRecordSchema } } },
    (request) => admin.events.read(request.params.id, request.account),
  );

  app.post(
    '/v1/webhooks/endpoints/:id/replay',
    {
      schema: {
        summary: 'Send an endpoint the events that it subscribes to and was no recipient of, oldest first',
        params,
        body: replaySchema,
        response: { 200: startedJobSchema, 202: startedJobSchema },
      },
    },
    async ({ params: { id }, body, account }, reply) => {
      const started = await admin.jobs.replay(await admin.endpoints.read(id, account), body, {
        byToken: account !== undefined,
      });
      return reply.code(body.dryRun ? 200 : 202).send(started);
    },
  );
}
