import { createHmac, randomBytes } from 'node:crypto';
import type { SignatureFormat } from '../core/policy-schema';

const SECRET_PREFIX = 'whsec_';

export function generateSecret(): string {
  return SECRET_PREFIX + randomBytes(32).toString('base64');
}

/** One entry of `webhook-signature`, as Standard Webhooks 1.0 defines it. */
export function standardSignature(secret: string, id: string, timestamp: string, body: string | Uint8Array): string {
  const key = secret.startsWith(SECRET_PREFIX) ? Buffer.from(secret.slice(SECRET_PREFIX.length), 'base64') : secret;
  return `v1,${createHmac('sha256', key).update(`${id}.${timestamp}.`).update(body).digest('base64')}`;
}

/** The value of a policy's own signature header. Its key is always the secret as it was typed. */
export function policySignature(format: SignatureFormat, secret: string, body: string | Uint8Array): string {
  return (format.prefix ?? '') + createHmac(format.algorithm, secret).update(body).digest(format.encoding);
}
