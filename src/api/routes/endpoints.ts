import type { FastifyRequest } from 'fastify';
import { z } from 'zod';
import { forbidden, lockedEndpoint, MANAGE, READ, RETRY } from '../../core/access';
import { secretSchema } from '../../core/credentials';
import { endpointFilterSchema, endpointInputSchema, endpointPatchSchema, onlyIfSchema } from '../../core/endpoint';
import { idSchema as id, labelSchema, wholeNumber, wholeNumberText } from '../../core/fields';
import { pageQuerySchema } from '../../core/page';
import { DAY } from '../../core/time';
import { isToken } from '../access';
import type { ApiOptions, App } from '../context';
import { countsSchema, emptySchema, endpointSchema, idSchema, lineSchema, pageSchema } from '../responses';

const PATH = '/v1/webhooks/endpoints';
const params = z.object({ id });
const created = endpointSchema.extend({ secret: z.string().optional() }).meta({ title: 'CreatedEndpoint' });
const replaced = endpointSchema
  .extend({
    secretIgnored: z.literal(true).optional().describe('The given secret had been rotated out; the present one stays.'),
  })
  .meta({ title: 'ReplacedEndpoint' });
const withHealth = endpointSchema
  .extend({ health: countsSchema.describe('Attempts in the last 24 hours.') })
  .meta({ title: 'ListedEndpoint' });

export function endpointRoutes(app: App, { admin }: ApiOptions): void {
  const { endpoints } = admin;
  const { store } = admin.services;

  const editing = (request: FastifyRequest) =>
    admin.as(request.actor).endpoints.by(isToken(request) ? 'merchant' : 'operator');

  app.post(
    PATH,
    {
      config: MANAGE,
      schema: {
        operationId: 'createEndpoint',
        summary: 'Create an endpoint',
        headers: z.looseObject({ 'idempotency-key': labelSchema.optional() }),
        body: endpointInputSchema,
        response: { 201: created },
      },
    },
    async (request, reply) =>
      reply.code(201).send(await editing(request).create(request.body, request.headers['idempotency-key'])),
  );

  app.get(
    PATH,
    {
      config: READ,
      schema: {
        operationId: 'listEndpoints',
        summary: 'List endpoints, newest first',
        querystring: endpointFilterSchema.extend(pageQuerySchema.shape),
        response: { 200: pageSchema(withHealth) },
      },
    },
    async (request) => {
      const { data, nextCursor } = await store.endpoints.list(request.query, request.query);
      return { data: await store.stats.withHealth(data), nextCursor };
    },
  );

  app.get(
    `${PATH}/:id`,
    {
      config: READ,
      schema: { operationId: 'getEndpoint', summary: 'Read an endpoint', params, response: { 200: endpointSchema } },
    },
    (request) => endpoints.read(request.params.id),
  );

  app.get(
    `${PATH}/:id/stats`,
    {
      config: READ,
      schema: {
        operationId: 'getEndpointStats',
        summary: "An endpoint's attempts by the hour, oldest first",
        params,
        querystring: z.strictObject({ hours: wholeNumberText(1, 720).default(24) }),
        response: { 200: z.object({ data: z.array(countsSchema.extend({ at: z.iso.datetime() })) }) },
      },
    },
    async (request) => {
      const endpoint = await endpoints.read(request.params.id);
      return { data: await store.stats.byHour(endpoint.id, request.query.hours) };
    },
  );

  app.get(
    `${PATH}/:id/line`,
    {
      config: READ,
      schema: {
        operationId: 'getEndpointLine',
        summary: 'What waits for an endpoint',
        params,
        response: { 200: lineSchema },
      },
    },
    async (request) => endpoints.lineOf(await endpoints.read(request.params.id)),
  );

  app.get(
    `${PATH}/:id/secret`,
    {
      config: MANAGE,
      schema: {
        operationId: 'getEndpointSecret',
        summary: "Read an endpoint's signing secret; with ed25519, its public key",
        params,
        response: { 200: z.object({ secret: z.string() }) },
      },
    },
    async (request) => ({ secret: await editing(request).secretOf(request.params.id) }),
  );

  app.put(
    `${PATH}/:id`,
    {
      schema: {
        operationId: 'putEndpoint',
        summary: 'Create or replace an endpoint under your own id',
        params,
        querystring: z.strictObject({ onlyIf: onlyIfSchema.optional() }),
        body: endpointInputSchema,
        response: { 200: replaced, 201: created },
      },
    },
    async (request, reply) => {
      const endpoint = await editing(request).upsert(request.params.id, request.body, request.query);
      return reply.code(endpoint.secret === undefined ? 200 : 201).send(endpoint);
    },
  );

  app.patch(
    `${PATH}/:id`,
    {
      config: MANAGE,
      schema: {
        operationId: 'updateEndpoint',
        summary: 'Change an endpoint',
        params,
        body: endpointPatchSchema,
        response: { 200: endpointSchema },
      },
    },
    (request) => editing(request).update(request.params.id, request.body),
  );

  app.delete(
    `${PATH}/:id`,
    {
      config: MANAGE,
      schema: { operationId: 'deleteEndpoint', summary: 'Delete an endpoint', params, response: { 204: emptySchema } },
    },
    async (request, reply) => {
      await editing(request).delete(request.params.id);
      return reply.code(204).send();
    },
  );

  app.post(
    `${PATH}/:id/rotate-secret`,
    {
      config: MANAGE,
      schema: {
        operationId: 'rotateSecret',
        summary: 'Replace the secret; the old one signs beside it for overlapMs (24 hours)',
        params,
        body: z
          .strictObject({ secret: secretSchema.optional(), overlapMs: wholeNumber(0, 30 * DAY).optional() })
          .nullish(),
        response: { 200: z.object({ secret: z.string() }) },
      },
    },
    (request) => editing(request).rotateSecret(request.params.id, request.body ?? {}),
  );

  app.post(
    `${PATH}/:id/test`,
    {
      config: { ...RETRY, allowance: 'tests' },
      schema: {
        operationId: 'testEndpoint',
        summary: "Send a sample webhook, or an event type's example",
        params,
        body: z.strictObject({ eventType: labelSchema.optional() }).nullish(),
        response: { 202: idSchema },
      },
    },
    async (request, reply) => {
      const endpoint = await endpoints.read(request.params.id);
      const eventType = request.body?.eventType;
      // A receiver may act on an example, so a token sends one only where it could choose the receiver.
      if (eventType !== undefined && isToken(request)) {
        if (request.access !== 'manage') throw forbidden();
        if (endpoint.locked) throw lockedEndpoint();
      }
      return reply.code(202).send(await endpoints.sendTest(endpoint, eventType));
    },
  );
}
