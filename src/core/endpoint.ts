import { z } from 'zod';
import { type ContentFilter, contentFilterSchema } from './content-filter';
import { oauth2Schema, SIGNINGS, type Signing, secretSchema, tlsSchema } from './credentials';
import { eventPatternSchema } from './event';
import { headersSchema, labelSchema, maxAttemptsSchema, textSchema, urlSchema, wholeNumber } from './fields';
import { type PolicyChoice, policyChoiceSchema } from './policy-schema';

export const DEFAULT_MAX_CONCURRENCY = 64;
export const TEST_EVENT_TYPE = 'postrider.test';

/** A test is sent as its own type, or as a type's example with this as its reference. */
export function isTest({ eventType, reference }: Record<'eventType' | 'reference', string | null>): boolean {
  return eventType === TEST_EVENT_TYPE || reference === TEST_EVENT_TYPE;
}

/** An event's list of deliveries has to fit in one Temporal payload. */
export const MAX_ENDPOINTS_PER_ACCOUNT = 5000;

/** An account that has this many which are not locked gets no more from a token. */
export const MAX_MERCHANT_ENDPOINTS = 50;

export const endpointFilterSchema = z.strictObject({
  account: labelSchema.optional(),
  state: z.enum(['healthy', 'failing', 'inactive']).optional(),
  search: labelSchema.optional().describe('Part of a URL, description or account, in any letter case.'),
});

export type EndpointFilter = z.infer<typeof endpointFilterSchema>;

/** `null` puts a setting back to its default. */
export const endpointInputSchema = z.strictObject({
  account: labelSchema,
  url: urlSchema,
  basicAuth: z
    .null({ error: 'can only be null, to remove it; write a user and password in the url' })
    .optional()
    .describe('Null removes the stored user and password.'),
  secret: secretSchema.optional(),
  signing: z.enum(SIGNINGS).optional().describe('A change makes a new key; the old one signs beside it for 24 hours.'),
  oauth2: oauth2Schema.nullish().describe('The client credentials grant. Null removes it.'),
  tls: tlsSchema
    .nullish()
    .describe('An authority to trust, and a client certificate with its key, in PEM. Null removes them.'),
  eventTypes: z
    .array(eventPatternSchema)
    .max(1000)
    .nullish()
    .describe('Types, * or prefixes such as payment.*. Left out: all. Empty: none.'),
  filter: contentFilterSchema.nullish(),
  description: textSchema(500).nullish(),
  metadata: z
    .record(textSchema(40).min(1), textSchema(500))
    .refine((metadata) => Object.keys(metadata).length <= 20, 'must have at most 20 entries')
    .nullish(),
  locked: z
    .boolean()
    .optional()
    .describe('A token cannot change it or read its secret. Default: true, unless a token makes it.'),
  policy: policyChoiceSchema.nullish(),
  maxAttempts: maxAttemptsSchema.nullish(),
  headers: headersSchema.nullish().describe('Stored encrypted. Reads return only their names.'),
  active: z.boolean().optional(),
  rateLimit: z.number().min(0.001).max(100_000).nullish().describe('Requests a second, across all workers.'),
  maxConcurrency: wholeNumber(1, 1000)
    .nullish()
    .describe('Requests in flight: from each worker, and from all while a line stands. Default: 64.'),
});

/** Who changes an endpoint. `gone` is its receiver, by a 410, and `failing` a policy's `disableAfterMs`. */
export const EDITORS = ['operator', 'merchant', 'gone', 'failing'] as const;
export type Editor = (typeof EDITORS)[number];

export const endpointPatchSchema = endpointInputSchema.partial();

export const onlyIfSchema = z
  .enum(['absent', 'unused'])
  .describe('Only create: if there is no endpoint with this id (absent), or if there never was one (unused).');

export type OnlyIf = z.infer<typeof onlyIfSchema>;
export type EndpointInput = z.infer<typeof endpointInputSchema>;
export type EndpointPatch = z.infer<typeof endpointPatchSchema>;

export interface Endpoint {
  id: string;
  account: string;
  /** Without any user and password, which are kept with the credentials. */
  url: string;
  /** Whether a user and password are stored. */
  hasBasicAuth: boolean;
  hasOauth2: boolean;
  hasCa: boolean;
  hasClientCertificate: boolean;
  signing: Signing;
  /** Only with `ed25519`. */
  publicKey: string | null;
  eventTypes: string[] | null;
  filter: ContentFilter | null;
  description: string | null;
  metadata: Record<string, string>;
  locked: boolean;
  /** A token has edited it, so its address must pass the merchants' guard. */
  merchantGuarded: boolean;
  /** Until when a secret that was rotated out signs beside the present one. */
  oldSecretUntil: string | null;
  policy: PolicyChoice | null;
  maxAttempts: number | null;
  headerNames: string[];
  active: boolean;
  /** Null while it is active, and for one that release 0.1.0 deactivated. */
  deactivation: { cause: Editor; at: string } | null;
  rateLimit: number | null;
  maxConcurrency: number | null;
  /** When its failures began. Set from an `endpoint.failing` alert until its next success. */
  failingSince: string | null;
  /** When the outage began that it was deactivated in, until what it missed is recovered. */
  missedSince: string | null;
  createdAt: string;
  updatedAt: string;
}

export interface SavedEndpoint extends Endpoint {
  /** What its receiver verifies with. Only if it has just been created. */
  secret?: string;
  /** The secret that was given had been rotated out, so the present one stays. */
  secretIgnored?: true;
}

/** Attempts at an endpoint over some period. */
export interface AttemptCounts {
  successes: number;
  failures: number;
  meanDurationMs: number | null;
}
