import { z } from 'zod';
import { textSchema, urlSchema } from './fields';

export const SIGNINGS = ['hmac', 'ed25519'] as const;
export type Signing = (typeof SIGNINGS)[number];

const MIN_KEY_BYTES = 16;

/** How many bytes follow the prefix, or 0 if they are not in the padded base64 that every library reads. */
function keyLength(secret: string): number {
  const encoded = secret.slice(secret.indexOf('_') + 1);
  return z.base64().safeParse(encoded).success ? atob(encoded).length : 0;
}

export const secretSchema = z
  .string()
  .regex(
    /^[^\p{Cc}\p{Surrogate}]{1,512}$/u,
    'must be 1 to 512 characters with no line break, tab or other control character',
  )
  .refine(
    (secret) => !secret.startsWith('whsec_') || keyLength(secret) >= MIN_KEY_BYTES,
    `starts with whsec_, so the rest must be base64 of at least ${MIN_KEY_BYTES} bytes, with its = at the end`,
  )
  .refine(
    (secret) => !secret.startsWith('whsk_') || [32, 64].includes(keyLength(secret)),
    'starts with whsk_, so the rest must be an Ed25519 private key of 32 or 64 bytes in base64',
  )
  .refine((secret) => !secret.startsWith('whpk_'), 'is a public key, which cannot sign; give the private one (whsk_…)');

const wordsSchema = textSchema(2048).min(1, 'must not be empty');

export const oauth2Schema = z.strictObject({
  tokenUrl: urlSchema.refine((url) => {
    const { username, password } = new URL(url);
    return !username && !password;
  }, 'must not have a user or password; give clientId and clientSecret'),
  clientId: wordsSchema,
  clientSecret: wordsSchema,
  scope: wordsSchema.optional(),
  audience: wordsSchema.optional(),
});

const pemSchema = textSchema(32 * 1024).optional();

export const tlsSchema = z.strictObject({ ca: pemSchema, cert: pemSchema, key: pemSchema });

export type OAuth2 = z.infer<typeof oauth2Schema>;
export type Tls = z.infer<typeof tlsSchema>;

/** The part of an endpoint that is stored encrypted. */
export interface Credentials {
  /** A shared secret, or an Ed25519 private key. */
  secret: string;
  /** Secrets that were rotated out and still sign until their time, oldest first. */
  retiring: { secret: string; until: number }[];
  /** Fingerprints of the secrets that a rotation or a PATCH replaced, oldest first. */
  rotatedOut?: string[];
  headers: Record<string, string>;
  /** The `Authorization` value made from a user and password in the URL. */
  basicAuth: string | null;
  oauth2?: OAuth2;
  tls?: Tls;
}

/** The secrets that sign at `now`, oldest first. */
export function signingSecrets({ secret, retiring }: Credentials, now: number): [string, ...string[]] {
  const secrets: [string, ...string[]] = [secret];
  secrets.unshift(...retiring.filter(({ until }) => until > now).map((old) => old.secret));
  return secrets;
}
