import { timingSafeEqual } from 'node:crypto';
import { BUILT_IN_POLICIES } from '../core/policies';
import type { Policy, SignatureFormat } from '../core/policy-schema';
import { isPublicKey, isSignedFor, policySignature, receiversKey, standardSignature } from '../core/signing';

export type { SignatureFormat };

type BuiltIn = typeof BUILT_IN_POLICIES;
/** The built-in policies that have a signature of their own. */
type SigningPolicy = { [Name in keyof BuiltIn]: BuiltIn[Name]['signature'] extends null ? never : Name }[keyof BuiltIn];

/** Node's `request.headers`, a plain object in any letter case, or fetch's `Headers`. */
export type ReceivedHeaders = Record<string, string | string[] | undefined> | { get(name: string): string | null };

export interface VerifyOptions {
  /** How far `webhook-timestamp` may be from now. Default: 5 minutes. */
  toleranceMs?: number;
  /**
   * The one signature to accept: `standard` (the default), a built-in policy's own by that policy's name, or a format.
   * A policy's own covers no id and no time, so a captured request can be replayed under it.
   */
  signature?: 'standard' | SigningPolicy | SignatureFormat;
}

export interface Verified {
  /** The header whose signature matched. */
  header: string;
  /** The delivery id, to drop duplicates by. Only the standard signature covers it; null under any other. */
  id: string | null;
}

export class VerificationError extends Error {
  override readonly name = 'VerificationError';

  constructor(
    readonly code: 'invalid_argument' | 'missing_signature' | 'stale_timestamp' | 'wrong_signature',
    message: string,
  ) {
    super(message);
  }
}

/** Checks that a request was signed with `secret`, or for that public key (`whpk_…`). Throws a {@link VerificationError} if it was not. */
export function verify(
  rawBody: string | Uint8Array,
  headers: ReceivedHeaders,
  secret: string,
  { toleranceMs = 5 * 60_000, signature = 'standard' }: VerifyOptions = {},
): Verified {
  if (typeof rawBody !== 'string' && !(rawBody instanceof Uint8Array)) {
    throw new VerificationError('invalid_argument', 'rawBody must be the bytes or text as received, not parsed JSON.');
  }
  if (typeof secret !== 'string' || secret === '' || secret === 'whsec_') {
    throw new VerificationError('invalid_argument', "secret is empty. Pass the endpoint's signing secret.");
  }
  // A public key must never serve as an HMAC's, since anybody may have it.
  const key = receiversKey(secret);
  if (key.startsWith('whpk_') && !(isPublicKey(key) && signature === 'standard')) {
    const message = 'A public key is whpk_ and 44 characters of base64, and verifies only the standard signature.';
    throw new VerificationError('invalid_argument', message);
  }
  const read = (name: string) => readHeader(headers, name.toLowerCase());
  const format = typeof signature === 'string' ? formatNamed(signature) : signature;

  const required = (name: string): string => {
    const value = read(name);
    if (value) return value;
    throw new VerificationError('missing_signature', `The request has no ${name} header.`);
  };
  if (format !== 'standard') {
    assertSigned(format.header, includes([required(format.header)], policySignature(format, key, rawBody)));
    return { header: format.header, id: null };
  }
  const offered = required('webhook-signature').split(' ');
  const id = required('webhook-id');
  const timestamp = required('webhook-timestamp');
  if (!(Math.abs(Date.now() - Number(timestamp) * 1000) <= toleranceMs)) {
    throw new VerificationError(
      'stale_timestamp',
      'webhook-timestamp is too far from now: a replay, or a wrong clock.',
    );
  }
  assertSigned(
    'webhook-signature',
    isPublicKey(key)
      ? isSignedFor(key, offered, id, timestamp, rawBody)
      : includes(offered, standardSignature(key, id, timestamp, rawBody)),
  );
  return { header: 'webhook-signature', id };
}

function formatNamed(name: string): 'standard' | SignatureFormat {
  if (name === 'standard') return name;
  const signing = Object.entries<Policy>(BUILT_IN_POLICIES).filter(([, policy]) => policy.signature);
  const format = new Map(signing).get(name)?.signature;
  if (format) return format;
  const names = ['standard', ...signing.map(([known]) => known)].join(', ');
  throw new VerificationError('invalid_argument', `signature must be one of ${names}, or a policy's signature object.`);
}

function readHeader(headers: ReceivedHeaders, name: string): string | undefined {
  if (typeof headers.get === 'function') return headers.get(name) ?? undefined;
  const value = Object.entries(headers).find(([key]) => key.toLowerCase() === name)?.[1];
  return Array.isArray(value) ? value.join(' ') : value;
}

function includes(offered: string[], signature: string): boolean {
  const expected = Buffer.from(signature);
  const candidates = offered.map((text) => Buffer.from(text));
  return candidates.some((bytes) => bytes.length === expected.length && timingSafeEqual(bytes, expected));
}

function assertSigned(header: string, matches: boolean): void {
  if (matches) return;
  throw new VerificationError('wrong_signature', `${header} does not match. Check the secret, and pass the raw body.`);
}
