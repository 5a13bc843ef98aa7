// What each kind of request makes of an endpoint's settings and credentials.
import querystring from 'node:querystring';
import { forbidden, lockedEndpoint } from '../core/access';
import type { Credentials, Editor, EndpointInput, EndpointPatch } from '../core/endpoint';
import { invalidField } from '../core/errors';
import { sha256 } from '../core/ids';
import { toIso } from '../core/time';
import { generateSecret } from '../http/signing';
import type { EndpointContent } from '../store/endpoints';

const MAX_RETIRING_SECRETS = 5;
const MAX_ROTATED_OUT = 1000;

const DEFAULTS = {
  ...{ eventTypes: null, filter: null, description: null, metadata: {} },
  ...{ policy: null, maxAttempts: null, rateLimit: null, maxConcurrency: null },
};
const OPERATORS_FIELDS = ['policy', 'maxAttempts', 'maxConcurrency', 'locked'] as const;

/** A PUT is often a repeat of an old one, so it cannot bring back a secret that may have leaked since. */
export function replaced(current: EndpointContent | undefined, input: EndpointInput): EndpointContent {
  const {
    account,
    url,
    active = true,
    locked = true,
    merchantGuarded = false,
    deactivation = null,
  } = { ...input, ...current?.settings };
  const credentials = { secret: generateSecret(), retiring: [], basicAuth: null, ...current?.credentials, headers: {} };
  const secret = input.secret !== undefined && wasRotatedOut(credentials, input.secret) ? undefined : input.secret;
  const settings = { ...DEFAULTS, account, url, active, locked, merchantGuarded, deactivation };
  return merged({ settings, credentials }, { ...input, secret });
}

/** What follows from who has made `after` of `before` by asking for `patch`. Throws if that one may not. */
export function editedBy(
  editor: Editor,
  patch: EndpointPatch,
  before: EndpointContent | undefined,
  { settings, credentials }: EndpointContent,
): EndpointContent {
  const hasMoved = before !== undefined && !isSameOrigin(before.settings.url, settings.url);
  const wasActive = before?.settings.active ?? true;
  const deactivation = settings.active
    ? null
    : wasActive
      ? { cause: editor, at: toIso(Date.now()) }
      : settings.deactivation;
  if (editor !== 'merchant') {
    return {
      settings: { ...settings, deactivation, merchantGuarded: settings.merchantGuarded && !hasMoved },
      credentials,
    };
  }
  if (before?.settings.locked) throw lockedEndpoint();
  const taken = OPERATORS_FIELDS.find((field) => patch[field] !== undefined);
  if (taken) throw forbidden(`${taken}: only the sender can set this.`);
  return {
    settings: { ...settings, deactivation, locked: false, merchantGuarded: true },
    // The operator's headers must not follow a merchant to another server.
    credentials: hasMoved && !patch.headers ? { ...credentials, headers: {} } : credentials,
  };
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
  const keepsLogin = basicAuth !== null && isSameOrigin(url, settings.url);
  return {
    settings: {
      ...settings,
      ...given,
      url,
      metadata: patch.metadata === undefined ? settings.metadata : (patch.metadata ?? {}),
    },
    credentials: {
      ...credentials,
      secret,
      retiring: secret === credentials.secret ? credentials.retiring : [],
      headers: headers ?? {},
      basicAuth: login ?? (keepsLogin ? credentials.basicAuth : null),
    },
  };
}

function isSameOrigin(first: string, second: string): boolean {
  return new URL(first).origin === new URL(second).origin;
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
