import { z } from 'zod';
import { type ContentFilter, contentFilterSchema } from './content-filter';
import { eventPatternSchema } from './event';
import { headersSchema, labelSchema, maxAttemptsSchema, textSchema, urlSchema, wholeNumber } from './fields';
import { type PolicyChoice, policyChoiceSchema } from './policy-schema';

export const DEFAULT_MAX_CONCURRENCY = 64;
export const TEST_EVENT_TYPE = 'postrider.test';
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

export const secretSchema = z
  .string()
  .regex(
    /^[^\p{Cc}\p{Surrogate}]{1,512}$/u,
    'must be 1 to 512 characters with no line break, tab or other control character',
  )
  .refine(
    (secret) => !secret.startsWith('whsec_') || /^whsec_[A-Za-z0-9+/]{2,}={0,2}$/.test(secret),
    'starts with whsec_, so the rest must be base64',
  );

/** `null` puts a setting back to its default. */
export const endpointInputSchema = z.strictObject({
  account: labelSchema,
  url: urlSchema,
  basicAuth: z
    .null({ error: 'can only be null, to remove it; write a user and password in the url' })
    .optional()
    .describe('Null removes the stored user and password.'),
  secret: secretSchema.optional(),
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

/** Who changes an endpoint. `gone` is its receiver, by a 410. */
export const EDITORS = ['operator', 'merchant', 'gone'] as const;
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
  /** Set from an `endpoint.failing` alert until the endpoint recovers. */
  failingSince: string | null;
  createdAt: string;
  updatedAt: string;
}

export interface SavedEndpoint extends Endpoint {
  /** Only if it has just been created. */
  secret?: string;
  /** The secret that was given had been rotated out, so the present one stays. */
  secretIgnored?: true;
}

/** The part of an endpoint that is stored encrypted. */
export interface Credentials {
  secret: string;
  /** Secrets that were rotated out and still sign until their time, oldest first. */
  retiring: { secret: string; until: number }[];
  /** Fingerprints of the secrets that a rotation or a PATCH replaced, oldest first. */
  rotatedOut?: string[];
  headers: Record<string, string>;
  /** The `Authorization` value made from a user and password in the URL. */
  basicAuth: string | null;
}

/** Attempts at an endpoint over some period. */
export interface AttemptCounts {
  successes: number;
  failures: number;
  meanDurationMs: number | null;
}

/** The secrets that sign at `now`, oldest first. */
export function signingSecrets({ secret, retiring }: Credentials, now: number): [string, ...string[]] {
  const secrets: [string, ...string[]] = [secret];
  secrets.unshift(...retiring.filter(({ until }) => until > now).map((old) => old.secret));
  return secrets;
}
