import { join } from 'node:path';
import fastifyStatic from '@fastify/static';
import type { FastifyInstance } from 'fastify';
import { PUBLIC } from './access';

const PORTAL_DIRECTORY = join(require.resolve('postrider/package.json'), '..', 'dist', 'portal');

const CONTENT_SECURITY_POLICY = [
  "default-src 'none'",
  "script-src 'self'",
  "style-src 'self'",
  "img-src 'self'",
  "connect-src 'self'",
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
].join('; ');

/** The portal's files. They hold no data, so they need no key. */
export async function portalRoutes(app: FastifyInstance): Promise<void> {
  app.addHook('onRoute', (route) => {
    route.config = { ...route.config, ...PUBLIC };
  });
  app.addHook('onSend', async (request, reply) => {
    reply.headers({
      'content-security-policy': CONTENT_SECURITY_POLICY,
      'referrer-policy': 'no-referrer',
      // An asset's name holds its hash.
      'cache-control': request.url.startsWith('/assets/') ? 'public, max-age=31536000, immutable' : 'no-cache',
    });
  });
  await app.register(fastifyStatic, {
    root: PORTAL_DIRECTORY,
    wildcard: false,
    cacheControl: false,
  });
}
