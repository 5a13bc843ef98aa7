// What each kind of request makes of an endpoint's settings and credentials.
import querystring from 'node:querystring';
import { forbidden, lockedEndpoint } from '../core/access';
import type { Credentials } from '../core/credentials';
import type { Editor, EndpointInput, EndpointPatch } from '../core/endpoint';
import { invalidField } from '../core/errors';
import { generateSecret } from '../core/signing';
import { toIso } from '../core/time';
import type { EndpointContent } from '../store/endpoints';
import { checkedTls } from './certificates';
import { rotatedOutAfter, wasRotatedOut, withSecret } from './secret-rotation';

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
  const credentials = {
    secret: generateSecret(input.signing),
    retiring: [],
    basicAuth: null,
    ...current?.credentials,
    headers: {},
  };
  const secret = input.secret !== undefined && wasRotatedOut(credentials, input.secret) ? undefined : input.secret;
  const settings = { ...DEFAULTS, account, url, active, locked, merchantGuarded, deactivation };
  return merged(
    { settings, credentials },
    { ...input, secret, signing: secret === input.secret ? input.signing : undefined },
  );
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
  // The operator's headers and certificate must not follow a merchant to another server.
  const headers = hasMoved && !patch.headers ? {} : credentials.headers;
  if (patch.oauth2 && !before?.credentials.oauth2 && !patch.tls && credentials.tls?.cert) {
    throw invalidField('tls', 'a new token server would be shown the stored certificate. Give it again, or remove it.');
  }
  return {
    settings: { ...settings, deactivation, locked: false, merchantGuarded: true },
    credentials: { ...credentials, headers },
  };
}

export function patched(current: EndpointContent, patch: EndpointPatch): EndpointContent {
  const { settings, credentials } = merged(current, patch);
  const rotatedOut = rotatedOutAfter(current.credentials, credentials.secret);
  return { settings, credentials: { ...credentials, rotatedOut } };
}

function merged({ settings, credentials }: EndpointContent, patch: EndpointPatch): EndpointContent {
  const { secret, signing, headers, url: address, basicAuth, oauth2, tls, ...changes } = patch;
  const given = Object.fromEntries(Object.entries(changes).filter(([, value]) => value !== undefined));
  const { url, login } = splitLogin(address ?? settings.url);
  if (login && basicAuth === null) {
    throw invalidField('basicAuth', 'is null, but the url has a user or password. Leave one of them out.');
  }
  // Reads never show credentials, so a request lacks them. But they must not go to another server.
  const kept: Partial<Credentials> = isSameOrigin(url, settings.url) ? credentials : {};
  const hasTokenServerMoved = oauth2 && kept.oauth2 && !isSameOrigin(oauth2.tokenUrl, kept.oauth2.tokenUrl);
  const keptTls = tls === null || hasTokenServerMoved ? undefined : kept.tls;
  const next = {
    ...withSecret(credentials, secret, signing),
    headers: headers === undefined ? credentials.headers : (headers ?? {}),
    basicAuth: basicAuth === null ? null : (login ?? kept.basicAuth ?? null),
    oauth2: oauth2 === null ? undefined : (oauth2 ?? kept.oauth2),
    tls: tls ? checkedTls(tls) : keptTls,
  };
  assertUsable(url, next);
  const metadata = patch.metadata === undefined ? settings.metadata : (patch.metadata ?? {});
  return { settings: { ...settings, ...given, url, metadata }, credentials: next };
}

function assertUsable(url: string, { oauth2, tls, basicAuth, headers }: Credentials): void {
  if (oauth2 && (basicAuth !== null || Object.keys(headers).some((name) => name.toLowerCase() === 'authorization'))) {
    throw invalidField('oauth2', 'sets Authorization, and so does a stored password or header. Remove one of them.');
  }
  if (tls && new URL(url).protocol !== 'https:') throw invalidField('tls', 'needs a url that starts with https://.');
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
