// What each kind of request makes of an endpoint's settings and credentials.
import querystring from 'node:querystring';
import type { Credentials, EndpointInput, EndpointPatch } from '../core/endpoint';
import { invalidField } from '../core/errors';
import { sha256 } from '../core/ids';
import { generateSecret } from '../http/signing';
import type { EndpointContent } from '../store/endpoints';

const MAX_RETIRING_SECRETS = 5;
const MAX_ROTATED_OUT = 1000;

const DEFAULTS = { eventTypes: null, policy: null, maxAttempts: null, rateLimit: null, maxConcurrency: null };

/** A PUT is often a repeat of an old one, so it cannot bring back a secret that may have leaked since. */
export function replaced(current: EndpointContent | undefined, input: EndpointInput): EndpointContent {
  const { account, url, active = true } = { ...input, ...current?.settings };
  const credentials = { secret: generateSecret(), retiring: [], basicAuth: null, ...current?.credentials, headers: {} };
  const secret = input.secret !== undefined && wasRotatedOut(credentials, input.secret) ? undefined : input.secret;
  return merged({ settings: { ...DEFAULTS, account, url, active }, credentials }, { ...input, secret });
}

export function patched(current: EndpointContent, patch: EndpointPatch): EndpointContent {
  const { settings, credentials } = merged(current, patch);
  const rotatedOut = rotatedOutAfter(current.credentials, credentials.secret);
  return { settings, credentials: { ...credentials, rotatedOut } };
}

export function rotated(
  { settings, credentials }: EndpointContent,
  secret: string,
  overlapMs: number,
): EndpointContent {
  const now = Date.now();
  const latest = now + overlapMs;
  const retiring = [...credentials.retiring, { secret: credentials.secret, until: latest }]
    .map((old) => ({ ...old, until: Math.min(old.until, latest) }))
    .filter(({ until }) => until > now)
    .slice(-MAX_RETIRING_SECRETS);
  const rotatedOut = rotatedOutAfter(credentials, secret);
  return { settings, credentials: { ...credentials, secret, retiring, rotatedOut } };
}

function merged({ settings, credentials }: EndpointContent, patch: EndpointPatch): EndpointContent {
  const { secret = credentials.secret, headers = credentials.headers, url: address, basicAuth, ...changes } = patch;
  const given = Object.fromEntries(Object.entries(changes).filter(([, value]) => value !== undefined));
  const { url, login } = splitLogin(address ?? settings.url);
  if (login && basicAuth === null) {
    throw invalidField('basicAuth', 'is null, but the url has a user or password. Leave one of them out.');
  }
  // Reads never show the password, so a new URL lacks it. But it must not go to another server.
  const keepsLogin = basicAuth !== null && new URL(url).origin === new URL(settings.url).origin;
  return {
    settings: { ...settings, ...given, url },
    credentials: {
      ...credentials,
      secret,
      retiring: secret === credentials.secret ? credentials.retiring : [],
      headers: headers ?? {},
      basicAuth: login ?? (keepsLogin ? credentials.basicAuth : null),
    },
  };
}

/** Moves a user and password out of a URL, which is stored and shown in the clear. */
function splitLogin(text: string): { url: string; login?: string } {
  const url = new URL(text);
  if (!url.username && !url.password) return { url: text };
  const login = Buffer.from(querystring.unescape(`${url.username}:${url.password}`)).toString('base64');
  url.username = '';
  url.password = '';
  return { url: url.href, login: `Basic ${login}` };
}

function wasRotatedOut(credentials: Credentials, secret: string): boolean {
  return rotatedOutAfter(credentials, credentials.secret).includes(fingerprint(secret));
}

/** The fingerprints of every secret that is known to have been current, but for `next`. */
function rotatedOutAfter({ secret, retiring, rotatedOut = [] }: Credentials, next: string): string[] {
  const known = new Set([...rotatedOut, ...retiring.map((old) => fingerprint(old.secret)), fingerprint(secret)]);
  known.delete(fingerprint(next));
  return [...known].slice(-MAX_ROTATED_OUT);
}

/** Short, since credentials are decrypted for each attempt. */
function fingerprint(secret: string): string {
  return sha256(secret).slice(0, 16);
}
