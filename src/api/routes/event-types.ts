import { z } from 'zod';
import { invalidField, notFound } from '../../core/errors';
import { eventTypeInputSchema } from '../../core/event';
import { labelSchema } from '../../core/fields';
import { READ } from '../access';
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
      schema: { summary: 'List the catalogue of event types', response: { 200: pageSchema(eventTypeSchema) } },
    },
    async () => ({ data: await eventTypes.list(), nextCursor: null }),
  );

  app.put(
    `${PATH}/:name`,
    {
      schema: {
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
      return eventTypes.put({ name: request.params.name, description: request.body.description, example });
    },
  );

  app.delete(
    `${PATH}/:name`,
    { schema: { summary: 'Take an event type out of the catalogue', params, response: { 204: emptySchema } } },
    async ({ params: { name } }, reply) => {
      if (!(await eventTypes.delete(name))) throw notFound('event type', name);
      return reply.code(204).send();
    },
  );
}
