import { timingSafeEqual } from 'node:crypto';
import { BUILT_IN_POLICIES } from '../core/policies';
import type { Policy, SignatureFormat } from '../core/policy-schema';
import { policySignature, standardSignature } from './signing';

export type { SignatureFormat };

/** Node's `request.headers`, a plain object in any letter case, or fetch's `Headers`. */
export type ReceivedHeaders = Record<string, string | string[] | undefined> | { get(name: string): string | null };

export interface VerifyOptions {
  /** How far `webhook-timestamp` may be from now. Default: 5 minutes. */
  toleranceMs?: number;
  /**
   * Accept only this signature: `standard`, or a policy's own format. Default: the standard one if the request has it,
   * or else a built-in policy's.
   */
  signature?: 'standard' | SignatureFormat;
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

const BUILT_IN_FORMATS = Object.values<Policy>(BUILT_IN_POLICIES).flatMap(({ signature }) => signature ?? []);

/** Checks that a request was signed with `secret`. Throws a {@link VerificationError} if it was not. */
export function verify(
  rawBody: string | Uint8Array,
  headers: ReceivedHeaders,
  secret: string,
  { toleranceMs = 5 * 60_000, signature }: VerifyOptions = {},
): Verified {
  if (typeof rawBody !== 'string' && !(rawBody instanceof Uint8Array)) {
    throw new VerificationError('invalid_argument', 'rawBody must be the bytes or text as received, not parsed JSON.');
  }
  if (typeof secret !== 'string' || secret === '' || secret === 'whsec_') {
    throw new VerificationError('invalid_argument', "secret is empty. Pass the endpoint's signing secret.");
  }
  const read = (name: string) => readHeader(headers, name.toLowerCase());
  const fallback = read('webhook-signature') ? undefined : BUILT_IN_FORMATS.find(({ header }) => read(header));
  const format = signature ?? fallback ?? 'standard';

  const required = (name: string): string => {
    const value = read(name);
    if (value) return value;
    throw new VerificationError('missing_signature', `The request has no ${name} header.`);
  };
  if (format !== 'standard') {
    assertSigned(format.header, [required(format.header)], policySignature(format, secret, rawBody));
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
  assertSigned('webhook-signature', offered, standardSignature(secret, id, timestamp, rawBody));
  return { header: 'webhook-signature', id };
}

function readHeader(headers: ReceivedHeaders, name: string): string | undefined {
  if (typeof headers.get === 'function') return headers.get(name) ?? undefined;
  const value = Object.entries(headers).find(([key]) => key.toLowerCase() === name)?.[1];
  return Array.isArray(value) ? value.join(' ') : value;
}

function assertSigned(header: string, offered: string[], signature: string): void {
  const expected = Buffer.from(signature);
  const candidates = offered.map((text) => Buffer.from(text));
  if (candidates.some((bytes) => bytes.length === expected.length && timingSafeEqual(bytes, expected))) return;
  throw new VerificationError('wrong_signature', `${header} does not match. Check the secret, and pass the raw body.`);
}
