import { timingSafeEqual } from 'node:crypto';
import type { FastifyInstance, FastifyRequest } from 'fastify';
import { type Access, allows, forbidden, type Grant, type Need, type Role } from '../core/access';
import { actorOf } from '../core/audit';
import { PostriderError } from '../core/errors';
import { sha256 } from '../core/ids';
import { TOKEN_PREFIX } from '../store/accounts';
import { KEY_PREFIX } from '../store/keys';
import type { Store } from '../store/store';

/** Who is calling. A token is limited to its `account`. */
type Caller = Grant & { actor: string; account?: string };

declare module 'fastify' {
  interface FastifyContextConfig extends Need {
    isPublic?: boolean;
    /** It shows every account the same. Any other route keeps a token to its own: see `scope.ts`. */
    isShared?: boolean;
  }
  interface FastifyRequest {
    account: string | undefined;
    access: Access | null;
    role: Role | null;
    actor: string;
  }
}

export const PUBLIC = { isPublic: true } as const;

const ROOT: Caller = { access: null, role: 'admin', actor: 'key:POSTRIDER_API_KEY' };

/** Checks credentials before a request's body is read. */
export function requireCredentials(app: FastifyInstance, apiKey: string, store: Store): void {
  const keyHash = Buffer.from(sha256(apiKey));
  app.decorateRequest('account', undefined).decorateRequest('access', null);
  app.decorateRequest('role', null).decorateRequest('actor', '');
  app.addHook('onRequest', async (request) => {
    const { config } = request.routeOptions;
    if (config.isPublic || request.is404) return;
    const credential = /^Bearer +(.+)$/i.exec(request.headers.authorization ?? '')?.[1];
    if (!credential) throw new PostriderError('unauthorized', 'Send your key or token as "Authorization: Bearer KEY".');
    const isRoot = timingSafeEqual(Buffer.from(sha256(credential)), keyHash);
    const caller = isRoot ? ROOT : await findCaller(store, credential);
    if (!caller) {
      const message = 'The key is wrong, or the token has expired or been revoked. Get a new one.';
      throw new PostriderError('unauthorized', message);
    }
    Object.assign(request, caller);
    if (allows(caller, config)) return;
    if (caller.role === null) throw forbidden();
    const message = `This key has the role ${caller.role}, and that needs ${config.role ?? 'admin'}. Use such a key.`;
    throw new PostriderError('forbidden', message);
  });
}

async function findCaller({ accounts, keys }: Store, credential: string): Promise<Caller | undefined> {
  if (credential.startsWith(TOKEN_PREFIX)) {
    const grant = await accounts.grantOf(credential);
    return grant && { ...grant, role: null, actor: actorOf('token', grant.account, sha256(credential)) };
  }
  const key = credential.startsWith(KEY_PREFIX) ? await keys.find(credential) : undefined;
  return key && { access: null, role: key.role, actor: actorOf('key', key.name, key.id) };
}

export function isToken({ account }: FastifyRequest): boolean {
  return account !== undefined;
}
