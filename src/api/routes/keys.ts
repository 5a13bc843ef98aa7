import { z } from 'zod';
import { ROLES } from '../../core/access';
import { idSchema as id, textSchema } from '../../core/fields';
import type { ApiOptions, App } from '../context';
import { emptySchema, keySchema, pageSchema } from '../responses';

const PATH = '/v1/keys';

export function keyRoutes(app: App, { admin }: ApiOptions): void {
  app.post(
    PATH,
    {
      schema: {
        operationId: 'createKey',
        summary: 'Make an operator key, which is told only this once',
        body: z.strictObject({ name: textSchema(100).trim().min(1, 'must not be empty'), role: z.enum(ROLES) }),
        response: { 201: keySchema.extend({ key: z.string() }) },
      },
    },
    async ({ actor, body }, reply) => reply.code(201).send(await admin.as(actor).keys.create(body.name, body.role)),
  );

  app.get(
    PATH,
    {
      schema: {
        operationId: 'listKeys',
        summary: 'List the operator keys, newest first',
        response: { 200: pageSchema(keySchema) },
      },
    },
    async () => ({ data: await admin.services.store.keys.list(), nextCursor: null }),
  );

  app.delete(
    `${PATH}/:id`,
    {
      schema: {
        operationId: 'deleteKey',
        summary: 'Delete an operator key',
        params: z.object({ id }),
        response: { 204: emptySchema },
      },
    },
    async ({ actor, params }, reply) => {
      await admin.as(actor).keys.delete(params.id);
      return reply.code(204).send();
    },
  );
}
