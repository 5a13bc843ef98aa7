import type { Credentials, Signing } from '../core/credentials';
import { invalidField } from '../core/errors';
import { sha256 } from '../core/ids';
import { generateSecret, signingOf } from '../core/signing';
import { DAY } from '../core/time';

const ROTATION_OVERLAP_MS = DAY;
const MAX_RETIRING_SECRETS = 5;
const MAX_ROTATED_OUT = 1000;

/** The old secret goes on signing beside the new one for `overlapMs`. With 0, every earlier secret stops at once. */
export function rotated(
  credentials: Credentials,
  secret = generateSecret(signingOf(credentials.secret)),
  overlapMs = ROTATION_OVERLAP_MS,
): Credentials {
  const now = Date.now();
  const latest = now + overlapMs;
  const retiring = [...credentials.retiring, { secret: credentials.secret, until: latest }]
    .map((old) => ({ ...old, until: Math.min(old.until, latest) }))
    .filter(({ until }) => until > now)
    .slice(-MAX_RETIRING_SECRETS);
  return { ...credentials, secret, retiring, rotatedOut: rotatedOutAfter(credentials, secret) };
}

/** A secret that is given takes over at once. A new kind of signing alone is a rotation, since no receiver has its key. */
export function withSecret(credentials: Credentials, secret?: string, signing?: Signing): Credentials {
  if (secret === undefined) {
    const isKept = signing === undefined || signing === signingOf(credentials.secret);
    return isKept ? credentials : rotated(credentials, generateSecret(signing));
  }
  if (signing !== undefined && signing !== signingOf(secret)) {
    throw invalidField(
      'secret',
      `does not fit ${signing}: an Ed25519 key, and only that, starts with whsk_. Leave it out to have one made.`,
    );
  }
  return secret === credentials.secret ? credentials : { ...credentials, secret, retiring: [] };
}

export function wasRotatedOut(credentials: Credentials, secret: string): boolean {
  return rotatedOutAfter(credentials, credentials.secret).includes(fingerprint(secret));
}

/** The fingerprints of every secret that is known to have been current, but for `next`. */
export function rotatedOutAfter({ secret, retiring, rotatedOut = [] }: Credentials, next: string): string[] {
  const known = new Set([...rotatedOut, ...retiring.map((old) => fingerprint(old.secret)), fingerprint(secret)]);
  known.delete(fingerprint(next));
  return [...known].slice(-MAX_ROTATED_OUT);
}

/** Short, since credentials are decrypted for each attempt. */
function fingerprint(secret: string): string {
  return sha256(secret).slice(0, 16);
}
