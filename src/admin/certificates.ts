import { createPrivateKey, type KeyObject, X509Certificate } from 'node:crypto';
import { createSecureContext } from 'node:tls';
import type { Tls } from '../core/credentials';
import { invalidField, messageOf } from '../core/errors';
import { toIso } from '../core/time';

const PEM_BLOCK = /-----BEGIN ([A-Z\d ]+)-----([^-]*)-----END \1-----/g;

/** Refuses what no connection could be made with, and returns the rest as clean PEM. */
export function checkedTls({ ca, cert, key }: Tls): Tls | undefined {
  const authorities = ca === undefined ? undefined : certificatesIn(ca, 'tls.ca');
  // A bundle may keep an old authority beside its successor.
  if (authorities?.every(hasExpired)) throw expired(authorities[0], 'tls.ca');
  const trust = authorities && { ca: authorities.join('') };
  if (cert === undefined && key === undefined) return trust;
  if (cert === undefined) throw invalidField('tls.cert', 'required with a key. Give its certificate.');
  if (key === undefined) throw invalidField('tls.key', 'required with a certificate. Give its private key.');

  const chain = certificatesIn(cert, 'tls.cert');
  const [own] = chain;
  const privateKey = privateKeyIn(key);
  if (!own.checkPrivateKey(privateKey)) {
    throw invalidField('tls.key', 'does not match the certificate. Give its own key, and put it first in a chain.');
  }
  if (hasExpired(own)) throw expired(own, 'tls.cert');
  const tls = { ...trust, cert: chain.join(''), key: String(privateKey.export({ format: 'pem', type: 'pkcs8' })) };
  try {
    createSecureContext(tls);
  } catch (error) {
    throw invalidField('tls.cert', `cannot be used for TLS (${messageOf(error)}). Have a new one issued.`);
  }
  return tls;
}

/** Whatever has become of their line ends and indents on the way here. */
function blocksIn(text: string, kind: string): string[] {
  return [...text.matchAll(PEM_BLOCK)]
    .filter(([, label]) => label?.endsWith(kind))
    .map(
      ([, label, body = '']) =>
        `-----BEGIN ${label}-----\n${body.trim().replace(/\s+/g, '\n')}\n-----END ${label}-----\n`,
    );
}

function certificatesIn(text: string, field: string): [X509Certificate, ...X509Certificate[]] {
  try {
    const [first = '', ...others] = blocksIn(text, 'CERTIFICATE');
    return [new X509Certificate(first), ...others.map((block) => new X509Certificate(block))];
  } catch {
    throw invalidField(
      field,
      'is not a certificate in PEM. Give the text from -----BEGIN CERTIFICATE----- to its end.',
    );
  }
}

function privateKeyIn(text: string): KeyObject {
  if (/BEGIN ENCRYPTED|Proc-Type: 4,ENCRYPTED/.test(text)) {
    throw invalidField('tls.key', 'has a passphrase. Remove it with `openssl pkey`; the key is stored encrypted.');
  }
  try {
    return createPrivateKey(blocksIn(text, 'PRIVATE KEY')[0] ?? '');
  } catch {
    throw invalidField(
      'tls.key',
      'is not a private key in PEM. Give the text from -----BEGIN PRIVATE KEY----- to its end.',
    );
  }
}

function hasExpired({ validTo }: X509Certificate): boolean {
  return Date.parse(validTo) <= Date.now();
}

function expired({ validTo }: X509Certificate, field: string): Error {
  return invalidField(field, `expired at ${toIso(Date.parse(validTo))}. Give a current certificate.`);
}
