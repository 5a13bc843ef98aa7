import { z } from 'zod';
import { READ } from '../../core/access';
import { invalidField } from '../../core/errors';
import { eventTypeInputSchema } from '../../core/event';
import { labelSchema } from '../../core/fields';
import type { ApiOptions, App } from '../context';
import { rawPayloadOf } from '../json-body';
import { emptySchema, eventTypeSchema, pageSchema } from '../responses';

const PATH = '/v1/event-types';
/** The catalogue is read whole. */
const MAX_EXAMPLE_BYTES = 16 * 1024;
const params = z.object({ name: labelSchema.regex(/^[^*]+$/, 'must not hold a *, which is for subscribing') });

export function eventTypeRoutes(app: App, { admin }: ApiOptions): void {
  const { eventTypes } = admin.services.store;

  app.get(
    PATH,
    {
      config: { ...READ, isShared: true },
      schema: {
        operationId: 'listEventTypes',
        summary: 'List the catalogue of event types',
        response: { 200: pageSchema(eventTypeSchema) },
      },
    },
    async () => ({ data: await eventTypes.list(), nextCursor: null }),
  );

  app.put(
    `${PATH}/:name`,
    {
      schema: {
        operationId: 'putEventType',
        summary: 'Describe an event type',
        params,
        body: eventTypeInputSchema,
        response: { 200: eventTypeSchema },
      },
    },
    (request) => {
      const example = request.body.example === null ? null : (rawPayloadOf(request, 'example')() ?? null);
      if (Buffer.byteLength(example ?? '') > MAX_EXAMPLE_BYTES)
        throw invalidField('example', 'must be at most 16 KiB.');
      return admin.as(request.actor).events.describeType(request.params.name, request.body.description, example);
    },
  );

  app.delete(
    `${PATH}/:name`,
    {
      schema: {
        operationId: 'deleteEventType',
        summary: 'Take an event type out of the catalogue',
        params,
        response: { 204: emptySchema },
      },
    },
    async ({ params: { name }, actor }, reply) => {
      await admin.as(actor).events.deleteType(name);
      return reply.code(204).send();
    },
  );
}
