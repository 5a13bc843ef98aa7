import { z } from 'zod';
import { endpointInputSchema, endpointPatchSchema, onlyIfSchema, secretSchema } from '../../core/endpoint';
import { idSchema as id, labelSchema, wholeNumber, wholeNumberText } from '../../core/fields';
import { pageQuerySchema } from '../../core/filter';
import { DAY } from '../../core/time';
import { ACCOUNT, accountFilter } from '../access';
import type { ApiOptions, App } from '../context';
import { countsSchema, emptySchema, endpointSchema, idSchema, lineSchema, pageSchema } from '../responses';

const PATH = '/v1/webhooks/endpoints';
const params = z.object({ id });
const created = endpointSchema.extend({ secret: z.string().optional() });
const replaced = endpointSchema.extend({
  secretIgnored: z.literal(true).optional().describe('The given secret had been rotated out; the present one stays.'),
});
const withHealth = endpointSchema.extend({ health: countsSchema.describe('Attempts in the last 24 hours.') });

export function endpointRoutes(app: App, { admin }: ApiOptions): void {
  const { endpoints } = admin;
  const { store } = admin.services;

  app.post(
    PATH,
    { schema: { summary: 'Create an endpoint', body: endpointInputSchema, response: { 201: created } } },
    async (request, reply) => reply.code(201).send(await endpoints.create(request.body)),
  );

  app.get(
    PATH,
    {
      config: ACCOUNT,
      schema: {
        summary: 'List endpoints, newest first',
        querystring: pageQuerySchema.extend({ account: labelSchema.optional() }),
        response: { 200: pageSchema(withHealth) },
      },
    },
    async (request) => {
      const { data, nextCursor } = await store.endpoints.list(
        accountFilter(request, request.query.account),
        request.query,
      );
      return { data: await store.stats.withHealth(data), nextCursor };
    },
  );

  app.get(
    `${PATH}/:id`,
    { config: ACCOUNT, schema: { summary: 'Read an endpoint', params, response: { 200: endpointSchema } } },
    (request) => endpoints.read(request.params.id, request.account),
  );

  app.get(
    `${PATH}/:id/stats`,
    {
      config: ACCOUNT,
      schema: {
        summary: "An endpoint's attempts by the hour, oldest first",
        params,
        querystring: z.strictObject({ hours: wholeNumberText(1, 720).default(24) }),
        response: { 200: z.object({ data: z.array(countsSchema.extend({ at: z.iso.datetime() })) }) },
      },
    },
    async (request) => {
      const endpoint = await endpoints.read(request.params.id, request.account);
      return { data: await store.stats.byHour(endpoint.id, request.query.hours) };
    },
  );

  app.get(
    `${PATH}/:id/line`,
    { config: ACCOUNT, schema: { summary: 'What waits for an endpoint', params, response: { 200: lineSchema } } },
    async (request) => endpoints.lineOf(await endpoints.read(request.params.id, request.account)),
  );

  app.put(
    `${PATH}/:id`,
    {
      schema: {
        summary: 'Create or replace an endpoint under your own id',
        params,
        querystring: z.strictObject({ onlyIf: onlyIfSchema.optional() }),
        body: endpointInputSchema,
        response: { 200: replaced, 201: created },
      },
    },
    async (request, reply) => {
      const endpoint = await endpoints.upsert(request.params.id, request.body, request.query);
      return reply.code(endpoint.secret === undefined ? 200 : 201).send(endpoint);
    },
  );

  app.patch(
    `${PATH}/:id`,
    { schema: { summary: 'Change an endpoint', params, body: endpointPatchSchema, response: { 200: endpointSchema } } },
    (request) => endpoints.update(request.params.id, request.body),
  );

  app.delete(
    `${PATH}/:id`,
    { schema: { summary: 'Delete an endpoint', params, response: { 204: emptySchema } } },
    async (request, reply) => {
      await endpoints.delete(request.params.id);
      return reply.code(204).send();
    },
  );

  app.post(
    `${PATH}/:id/rotate-secret`,
    {
      schema: {
        summary: 'Replace the secret; the old one signs beside it for overlapMs (24 hours)',
        params,
        body: z
          .strictObject({ secret: secretSchema.optional(), overlapMs: wholeNumber(0, 30 * DAY).optional() })
          .nullish(),
        response: { 200: z.object({ secret: z.string() }) },
      },
    },
    (request) => endpoints.rotateSecret(request.params.id, request.body ?? {}),
  );

  app.post(
    `${PATH}/:id/test`,
    {
      config: { ...ACCOUNT, allowance: 'tests' },
      schema: {
        summary: 'Send a sample webhook',
        params,
        body: z.strictObject({}).nullish(),
        response: { 202: idSchema },
      },
    },
    async (request, reply) => {
      const endpoint = await endpoints.read(request.params.id, request.account);
      return reply.code(202).send(await endpoints.sendTest(endpoint));
    },
  );
}
