import { createHmac, createPrivateKey, createPublicKey, type KeyObject, randomBytes, sign, verify } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import type { SignatureFormat } from './policy-schema';

type Body = string | Uint8Array;

const SECRET_PREFIX = 'whsec_';
/** A seed of 32 bytes, alone or followed by its public key. */
const PRIVATE_KEY = /^whsk_([A-Za-z0-9+/]{43}=|[A-Za-z0-9+/]{86}==)$/;
const PUBLIC_KEY = /^whpk_[A-Za-z0-9+/]{43}=$/;
/** What PKCS #8 puts before an Ed25519 seed (RFC 8410). */
const PKCS8_START = Buffer.from('302e020100300506032b657004220420', 'hex');

/** Reading a key costs far more than signing with it. */
const privateKeys = new LRUCache<string, KeyObject>({
  max: 10_000,
  memoMethod: (secret) => {
    const key = Buffer.concat([PKCS8_START, bytesOf(secret).subarray(0, 32)]);
    return createPrivateKey({ key, format: 'der', type: 'pkcs8' });
  },
});

export function generateSecret(signing: 'hmac' | 'ed25519' = 'hmac'): string {
  return (signing === 'hmac' ? SECRET_PREFIX : 'whsk_') + randomBytes(32).toString('base64');
}

export function signingOf(secret: string): 'hmac' | 'ed25519' {
  return PRIVATE_KEY.test(secret) ? 'ed25519' : 'hmac';
}

export function isPublicKey(text: string): boolean {
  return PUBLIC_KEY.test(text);
}

/** What a receiver verifies with: a shared secret itself, or a private key's public one. */
export function receiversKey(secret: string): string {
  if (signingOf(secret) === 'hmac') return secret;
  const { x = '' } = privateKeys.memo(secret).export({ format: 'jwk' });
  return `whpk_${Buffer.from(x, 'base64url').toString('base64')}`;
}

/** One entry of `webhook-signature`, as Standard Webhooks 1.0 defines it. */
export function standardSignature(secret: string, id: string, timestamp: string, body: Body): string {
  const content = signedContent(id, timestamp, body);
  if (signingOf(secret) === 'ed25519') return `v1a,${sign(null, content, privateKeys.memo(secret)).toString('base64')}`;
  const key = secret.startsWith(SECRET_PREFIX) ? bytesOf(secret) : secret;
  return `v1,${createHmac('sha256', key).update(content).digest('base64')}`;
}

/** Whether one of the entries of `webhook-signature` was made with this public key's private one. */
export function isSignedFor(publicKey: string, entries: string[], id: string, timestamp: string, body: Body): boolean {
  const x = bytesOf(publicKey).toString('base64url');
  const key = createPublicKey({ key: { kty: 'OKP', crv: 'Ed25519', x }, format: 'jwk' });
  const content = signedContent(id, timestamp, body);
  return entries.some(
    (entry) => entry.startsWith('v1a,') && verify(null, content, key, Buffer.from(entry.slice(4), 'base64')),
  );
}

/** The value of a policy's own signature header. Its key is always the secret as it was typed. */
export function policySignature(format: SignatureFormat, secret: string, body: Body): string {
  return (format.prefix ?? '') + createHmac(format.algorithm, secret).update(body).digest(format.encoding);
}

function signedContent(id: string, timestamp: string, body: Body): Buffer {
  return Buffer.concat([Buffer.from(`${id}.${timestamp}.`), typeof body === 'string' ? Buffer.from(body) : body]);
}

function bytesOf(key: string): Buffer {
  return Buffer.from(key.slice(key.indexOf('_') + 1), 'base64');
}
