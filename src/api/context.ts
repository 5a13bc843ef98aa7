import type {
  FastifyBaseLogger,
  FastifyInstance,
  RawReplyDefaultExpression,
  RawRequestDefaultExpression,
  RawServerDefault,
} from 'fastify';
import type { ZodTypeProvider } from 'fastify-type-provider-zod';
import type { Admin } from '../admin/admin';
import type { PostriderWorker } from '../worker/worker';

export type App = FastifyInstance<
  RawServerDefault,
  RawRequestDefaultExpression,
  RawReplyDefaultExpression,
  FastifyBaseLogger,
  ZodTypeProvider
>;

export interface ProbeOptions {
  admin: Admin;
  /** The worker in this process, for `/readyz` and `/metrics`. */
  worker?: Pick<PostriderWorker, 'metrics' | 'problem' | 'capacity'>;
}

export interface ApiOptions extends ProbeOptions {
  apiKey: string;
  /** Where merchants reach this server, for `portalUrl`. Default: the host that the request came to. */
  publicUrl?: string;
  /** The Temporal Web UI, for the portal's links to a run. */
  temporalUiUrl?: string;
  /** The origins that may embed the portal, such as `https://dashboard.example`. Default: none. */
  frameAncestors?: readonly string[];
  /** Past this many requests in flight, the API answers 503. Default: 1,000. */
  maxInFlight?: number;
}
