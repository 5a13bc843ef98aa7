import { type FastifyInstance, fastify } from 'fastify';
import type { z } from 'zod';
import { PostriderError, quote } from '../core/errors';
import { MINUTE } from '../core/time';
import { validate } from '../core/validate';
import type { Services } from '../sending/services';
import { requireCredentials } from './access';
import type { ApiOptions, App, ProbeOptions } from './context';
import { acceptJson, MAX_REQUEST_BYTES } from './json-body';
import { describeRoutes } from './openapi';
import { portalRoutes } from './portal';
import { explain, refuseConnection, sendProblem } from './problem';
import { accountRoutes } from './routes/accounts';
import { auditRoutes } from './routes/audit';
import { deliveryRoutes } from './routes/deliveries';
import { endpointRoutes } from './routes/endpoints';
import { eventTypeRoutes } from './routes/event-types';
import { eventRoutes } from './routes/events';
import { jobRoutes } from './routes/jobs';
import { keyRoutes } from './routes/keys';
import { policyRoutes } from './routes/policies';
import { probeRoutes } from './routes/probes';
import { sendingRoutes } from './routes/sending';
import { scopeTokens } from './scope';
import { limitTokens } from './token-limits';

const DEFAULT_MAX_IN_FLIGHT = 1000;
/** Each body is held in several copies until it is stored. */
const MAX_BYTES_IN_FLIGHT = 48 * 2 ** 20;
/** Requests this small are let in beside any large ones. */
const SMALL_BYTES = 32 * 1024;

/** The REST API and the portal, as a Fastify instance that is ready to `listen`. */
export async function createApi(options: ApiOptions): Promise<FastifyInstance> {
  const { admin, apiKey } = options;
  if (!apiKey) throw new PostriderError('invalid_settings', 'apiKey: required. Pass a long random text.');
  const app = createApp(admin.services);
  acceptJson(app);
  requireCredentials(app, apiKey, admin.services.store);
  limitTokens(app);
  scopeTokens(app, admin);
  // Past its descriptors, the process could not even open a file. Callers are refused well before their connections are.
  const sockets = options.worker?.capacity.incomingSockets;
  if (sockets) app.server.maxConnections = sockets;
  shedLoad(
    app,
    options.maxInFlight ?? Math.min(DEFAULT_MAX_IN_FLIGHT, Math.floor((sockets ?? Number.POSITIVE_INFINITY) * 0.75)),
  );
  await describeRoutes(app);
  sendingRoutes(app, options);
  deliveryRoutes(app, options);
  eventRoutes(app, options);
  eventTypeRoutes(app, options);
  jobRoutes(app, options);
  endpointRoutes(app, options);
  accountRoutes(app, options);
  keyRoutes(app, options);
  auditRoutes(app, options);
  policyRoutes(app, options);
  probeRoutes(app, options);
  // biome-ignore lint/nursery/noMisusedPromises: Fastify awaits a plugin that returns a promise.
  await app.register(portalRoutes, { frameAncestors: options.frameAncestors });
  return app;
}

/** Only `/healthz`, `/readyz` and `/metrics`, with no key, for a worker that runs alone. */
export function createProbes(options: ProbeOptions): FastifyInstance {
  const app = createApp(options.admin.services);
  probeRoutes(app, options);
  return app;
}

function createApp(services: Services): App {
  const app: App = fastify({
    bodyLimit: MAX_REQUEST_BYTES,
    requestTimeout: MINUTE,
    // Room for the longest account name, percent-encoded.
    routerOptions: { maxParamLength: 4096 },
    return503OnClosing: false,
    clientErrorHandler: refuseConnection,
    frameworkErrors: (error, _request, reply) => explain(error, services).then((known) => sendProblem(reply, known)),
  }).withTypeProvider();
  app.setValidatorCompiler<z.ZodType>(({ schema }) => (input) => ({ value: validate(schema, input) }));
  app.setSerializerCompiler(() => JSON.stringify);
  app.setErrorHandler(async (error, _request, reply) => sendProblem(reply, await explain(error, services)));
  app.setNotFoundHandler(({ method, url }) => {
    throw new PostriderError(
      'not_found',
      `There is no route ${method} ${quote(url.replace(/\?.*/s, ''))}. See /openapi.json.`,
    );
  });
  let closing = false;
  app.addHook('preClose', async () => {
    closing = true;
  });
  app.addHook('onSend', (_request, reply, payload, done) => {
    reply.headers({ 'x-content-type-options': 'nosniff', 'cache-control': 'no-store' });
    // A connection that was busy when the server began to close would otherwise be kept alive, and hold it open.
    if (closing) reply.header('connection', 'close');
    done(null, payload);
  });
  return app;
}

/** Refuses requests past the limit before their bodies are read, so that memory stays bounded. */
function shedLoad(app: FastifyInstance, maxInFlight: number): void {
  let inFlight = 0;
  let bytesInFlight = 0;
  app.addHook('onRequest', (request, reply, done) => {
    if (request.routeOptions.config.isPublic || reply.raw.closed) return done();
    const bytes = Math.min(Number(request.headers['content-length'] ?? 0), request.routeOptions.bodyLimit);
    const isTooMuch = bytes > SMALL_BYTES && bytesInFlight + bytes > MAX_BYTES_IN_FLIGHT;
    if (inFlight >= maxInFlight || isTooMuch) {
      const what = isTooMuch ? 'Too many large' : maxInFlight;
      return done(
        new PostriderError('overloaded', `${what} requests are in flight. Nothing was done; repeat this one shortly.`),
      );
    }
    inFlight++;
    bytesInFlight += bytes;
    reply.raw.once('close', () => {
      inFlight--;
      bytesInFlight -= bytes;
    });
    done();
  });
}
