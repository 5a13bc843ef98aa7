import { READ } from '../../core/access';
import { auditFilterSchema } from '../../core/filter';
import { pageQuerySchema } from '../../core/page';
import { isToken } from '../access';
import type { ApiOptions, App } from '../context';
import { auditEntrySchema, pageSchema, idSchema as params } from '../responses';

export function auditRoutes(app: App, { admin }: ApiOptions): void {
  const { audit } = admin.services.store;
  const response = { 200: pageSchema(auditEntrySchema) };

  app.get(
    '/v1/audit',
    {
      schema: {
        operationId: 'listAudit',
        summary: 'List who changed what, or read a secret, newest first',
        querystring: auditFilterSchema.extend(pageQuerySchema.shape),
        response,
      },
    },
    ({ query }) => audit.list(query, query),
  );

  app.get(
    '/v1/webhooks/deliveries/:id/audit',
    {
      config: READ,
      schema: {
        operationId: 'listDeliveryAudit',
        summary: 'Who retried or cancelled a delivery, newest first',
        params,
        querystring: pageQuerySchema,
        response,
      },
    },
    async (request) => {
      const { id } = await admin.deliveries.read(request.params.id);
      const { data, nextCursor } = await audit.list({ target: id }, request.query);
      // Another kind of thing may have the same id. And a merchant learns nothing of the operator's keys.
      const own = data.filter(({ action }) => action.startsWith('delivery.'));
      const isHidden = (actor: string) => isToken(request) && !actor.startsWith('token:');
      return { data: own.map((entry) => (isHidden(entry.actor) ? { ...entry, actor: 'sender' } : entry)), nextCursor };
    },
  );
}
