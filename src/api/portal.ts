import { join } from 'node:path';
import fastifyStatic from '@fastify/static';
import type { FastifyInstance } from 'fastify';
import { PostriderError, quote } from '../core/errors';
import { PUBLIC } from './access';
import type { ApiOptions } from './context';

const PORTAL_DIRECTORY = join(require.resolve('postrider/package.json'), '..', 'dist', 'portal');

const CONTENT_SECURITY_POLICY = [
  "default-src 'none'",
  "script-src 'self'",
  "style-src 'self'",
  "img-src 'self'",
  "connect-src 'self'",
  "base-uri 'none'",
  "form-action 'none'",
].join('; ');

/** A scheme, a host that may begin with "*.", and a port. Anything else could add to the policy. */
const ORIGIN = /^https?:\/\/(\*\.)?([a-z\d-]+\.)*[a-z\d-]+(:\d{1,5})?\/?$/i;

/** The portal's files. They hold no data, so they need no key. */
export async function portalRoutes(
  app: FastifyInstance,
  { frameAncestors = [] }: Pick<ApiOptions, 'frameAncestors'>,
): Promise<void> {
  const wrong = frameAncestors.find((origin) => !ORIGIN.test(origin));
  if (wrong !== undefined) {
    const message = `POSTRIDER_FRAME_ANCESTORS: ${quote(wrong)} is not an origin. Write it like https://dashboard.example.`;
    throw new PostriderError('invalid_settings', message);
  }
  const ancestors = frameAncestors.map((origin) => origin.replace(/\/$/, '')).join(' ') || "'none'";
  app.addHook('onRoute', (route) => {
    route.config = { ...route.config, ...PUBLIC };
  });
  app.addHook('onSend', async (request, reply) => {
    reply.headers({
      'content-security-policy': `${CONTENT_SECURITY_POLICY}; frame-ancestors ${ancestors}`,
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
