import { timingSafeEqual } from 'node:crypto';
import type { FastifyInstance, FastifyRequest } from 'fastify';
import { notFound, PostriderError } from '../core/errors';
import { sha256 } from '../core/ids';
import { TOKEN_PREFIX } from '../store/accounts';
import type { Store } from '../store/store';

declare module 'fastify' {
  interface FastifyContextConfig {
    /** Who may call the route besides the operator. A route that says nothing is the operator's alone. */
    access?: 'public' | 'account';
  }
  interface FastifyRequest {
    /** The account that the caller's token is limited to; undefined for the operator. */
    account: string | undefined;
  }
}

export const PUBLIC = { access: 'public' } as const;
/** The route must itself keep a token to its own account. */
export const ACCOUNT = { access: 'account' } as const;

/** Checks credentials before a request's body is read. */
export function requireCredentials(app: FastifyInstance, apiKey: string, store: Store): void {
  const keyHash = Buffer.from(sha256(apiKey));
  app.decorateRequest('account', undefined);
  app.addHook('onRequest', async (request) => {
    const { access } = request.routeOptions.config;
    if (access === 'public' || request.is404) return;
    const credential = /^Bearer +(.+)$/i.exec(request.headers.authorization ?? '')?.[1];
    if (!credential) throw new PostriderError('unauthorized', 'Send the API key as "Authorization: Bearer KEY".');
    if (timingSafeEqual(Buffer.from(sha256(credential)), keyHash)) return;

    request.account = credential.startsWith(TOKEN_PREFIX) ? await store.accounts.ownerOfToken(credential) : undefined;
    if (request.account === undefined) {
      throw new PostriderError(
        'unauthorized',
        'The key is wrong, or the token has expired or been revoked. Get a new one.',
      );
    }
    if (access !== 'account') throw forbidden();
  });
}

export function forbidden(): PostriderError {
  return new PostriderError(
    'forbidden',
    "An account's token may read its account, retry its failed webhooks and test its endpoints. This needs the API key.",
  );
}

/** The account to filter by: the one asked for, which for a token can only be its own. */
export function accountFilter({ account }: FastifyRequest, asked: string | undefined): string | undefined {
  if (account !== undefined && asked !== undefined && asked !== account) throw notFound('account', asked);
  return account ?? asked;
}
