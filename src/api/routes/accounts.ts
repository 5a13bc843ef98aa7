import { z } from 'zod';
import { ACCESS_LEVELS, READ, ROLES } from '../../core/access';
import { labelSchema, wholeNumber } from '../../core/fields';
import { DAY } from '../../core/time';
import type { ApiOptions, App } from '../context';
import { emptySchema } from '../responses';

const PATH = '/v1/accounts/:id';
const params = z.object({ id: labelSchema });
const settings = z.strictObject({ webhooksSupported: z.boolean() });
const account = z.object({ id: z.string(), ...settings.shape });

export function accountRoutes(app: App, { admin, publicUrl, temporalUiUrl }: ApiOptions): void {
  const { store, runs } = admin.services;

  app.get(
    PATH,
    {
      config: READ,
      schema: { operationId: 'getAccount', summary: 'Read an account', params, response: { 200: account } },
    },
    async (request) => {
      const { id } = request.params;
      return { id, webhooksSupported: await store.accounts.supportsWebhooks(id) };
    },
  );

  app.put(
    PATH,
    {
      schema: {
        operationId: 'updateAccount',
        summary: 'Say whether an account supports webhooks',
        params,
        body: settings,
        response: { 200: account },
      },
    },
    async ({ params: { id }, body, actor }) => {
      await admin.as(actor).accounts.setSupportsWebhooks(id, body.webhooksSupported);
      return { id, ...body };
    },
  );

  app.post(
    `${PATH}/tokens`,
    {
      schema: {
        operationId: 'createToken',
        summary: "Make a token for an account's own view; it lasts expiresInMs (24 hours)",
        params,
        body: z
          .strictObject({
            expiresInMs: wholeNumber(1, 366 * DAY).optional(),
            access: z.enum(ACCESS_LEVELS).optional().describe('Default: retry.'),
          })
          .nullish(),
        response: { 201: z.object({ token: z.string(), expiresAt: z.iso.datetime(), portalUrl: z.string() }) },
      },
    },
    async (request, reply) => {
      const issued = await admin
        .as(request.actor)
        .accounts.issueToken(request.params.id, request.body?.expiresInMs, request.body?.access);
      const origin = publicUrl?.replace(/\/+$/, '') ?? `${request.protocol}://${request.host}`;
      // In the fragment, which a browser sends to no server.
      return reply.code(201).send({ ...issued, portalUrl: `${origin}/#token=${issued.token}` });
    },
  );

  app.delete(
    `${PATH}/tokens`,
    {
      schema: {
        operationId: 'revokeTokens',
        summary: "Revoke all of an account's tokens",
        params,
        response: { 204: emptySchema },
      },
    },
    async (request, reply) => {
      await admin.as(request.actor).accounts.revokeTokens(request.params.id);
      return reply.code(204).send();
    },
  );

  const namespace = encodeURIComponent(runs.temporal.options.namespace);
  const runsUrl = temporalUiUrl ? `${temporalUiUrl.replace(/\/+$/, '')}/namespaces/${namespace}/workflows` : null;
  app.get(
    '/v1/me',
    {
      config: { ...READ, isShared: true },
      schema: {
        operationId: 'getMe',
        summary: 'Who the caller is: a token with its account, or a key with its role',
        response: {
          200: z.object({
            account: z.string().nullable(),
            access: z.enum(ACCESS_LEVELS).nullable(),
            role: z.enum(ROLES).nullable(),
            temporalRunsUrl: z.string().nullable(),
          }),
        },
      },
    },
    (request) => ({
      account: request.account ?? null,
      access: request.access,
      role: request.role,
      temporalRunsUrl: request.account === undefined ? runsUrl : null,
    }),
  );
}
