import { timingSafeEqual } from 'node:crypto';
import type { FastifyInstance, FastifyRequest } from 'fastify';
import { type Access, allows, forbidden } from '../core/access';
import { PostriderError } from '../core/errors';
import { sha256 } from '../core/ids';
import { TOKEN_PREFIX } from '../store/accounts';
import type { Store } from '../store/store';

declare module 'fastify' {
  interface FastifyContextConfig {
    /** Who may call the route besides the operator: anybody, or a token with this access. Default: nobody. */
    access?: 'public' | Access;
    /** It shows every account the same. Any other route keeps a token to its own: see `scope.ts`. */
    isShared?: boolean;
  }
  interface FastifyRequest {
    /** The account that the caller's token is limited to, and what it may do there; undefined for the operator. */
    account: string | undefined;
    access: Access | undefined;
  }
}

export const PUBLIC = { access: 'public' } as const;
export const READ = { access: 'read' } as const;
export const RETRY = { access: 'retry' } as const;
export const MANAGE = { access: 'manage' } as const;

/** Checks credentials before a request's body is read. */
export function requireCredentials(app: FastifyInstance, apiKey: string, store: Store): void {
  const keyHash = Buffer.from(sha256(apiKey));
  app.decorateRequest('account', undefined);
  app.decorateRequest('access', undefined);
  app.addHook('onRequest', async (request) => {
    const { access: needed } = request.routeOptions.config;
    if (needed === 'public' || request.is404) return;
    const credential = /^Bearer +(.+)$/i.exec(request.headers.authorization ?? '')?.[1];
    if (!credential) throw new PostriderError('unauthorized', 'Send your key or token as "Authorization: Bearer KEY".');
    if (timingSafeEqual(Buffer.from(sha256(credential)), keyHash)) return;

    const grant = credential.startsWith(TOKEN_PREFIX) ? await store.accounts.grantOf(credential) : undefined;
    if (!grant) {
      throw new PostriderError(
        'unauthorized',
        'The key is wrong, or the token has expired or been revoked. Get a new one.',
      );
    }
    Object.assign(request, grant);
    if (!needed || !allows(grant.access, needed)) throw forbidden();
  });
}

export function isToken({ account }: FastifyRequest): boolean {
  return account !== undefined;
}
