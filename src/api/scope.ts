import type { FastifyInstance } from 'fastify';
import type { Admin } from '../admin/admin';
import { forbidden, lockedEndpoint } from '../core/access';
import { notFound } from '../core/errors';

/**
 * Keeps every token to its own account, so that no route has to. What a path names must be the account's, and any other
 * request gets the account as its filter or its field. A route that fits neither refuses tokens, or fails its schema.
 */
export function scopeTokens(app: FastifyInstance, admin: Admin): void {
  type Reader = (id: string, account: string) => Promise<object>;
  const readers: Record<string, Reader> = {
    '/v1/webhooks/deliveries': (id, account) => admin.deliveries.read(id, account),
    '/v1/webhooks/endpoints': (id, account) => admin.endpoints.read(id, account),
    '/v1/events': (id, account) => admin.events.read(id, account),
    '/v1/jobs': (id, account) => admin.jobs.read(id, account),
    '/v1/accounts': async (id, account) => (id === account ? {} : Promise.reject(notFound('account', id))),
  };

  app.addHook('preValidation', async (request) => {
    const {
      account,
      method,
      routeOptions: { url = '', config },
    } = request;
    if (account === undefined || config.isShared) return;
    const part = method === 'GET' || method === 'HEAD' ? 'query' : 'body';
    const given = (request[part] ?? {}) as { account?: unknown };
    if ((given.account ?? account) !== account) throw notFound('account', String(given.account));

    const { id } = request.params as { id?: string };
    if (id === undefined) {
      if (typeof given === 'object' && !Array.isArray(given)) request[part] = { ...given, account };
      return;
    }
    const read = readers[url.slice(0, url.indexOf('/:id'))];
    if (!read) throw forbidden();
    const found = await read(id, account);
    if (config.access === 'manage' && 'locked' in found && found.locked) throw lockedEndpoint();
  });
}
