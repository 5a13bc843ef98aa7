import type { Policy } from '../core/policy-schema';
import { policySignature, signingOf, standardSignature } from '../core/signing';
import { ACCEPT_ENCODING } from './decompress';

/** What every request says, unless the user's headers say otherwise. */
export const DEFAULT_HEADERS = {
  'User-Agent': `Postrider/${require('postrider/package.json').version}`,
  'Accept-Encoding': ACCEPT_ENCODING,
};

export interface Message {
  id: string;
  eventType: string | null;
  body: Uint8Array;
  contentType?: string;
  /** The user's headers, weakest first. */
  headers: (Record<string, string> | undefined)[];
}

/** Every header of one attempt. `secrets` are oldest first. */
export function requestHeaders(
  message: Message,
  policy: Policy,
  secrets: readonly [string, ...string[]],
  now: number,
): Record<string, string> {
  const { id, eventType, body } = message;
  const timestamp = String(Math.floor(now / 1000));
  const headers = new Map<string, [string, string]>();
  const set = (name: string, value: string) => headers.set(name.toLowerCase(), [name, value]);

  for (const [name, value] of [DEFAULT_HEADERS, ...message.headers].flatMap((layer) => Object.entries(layer ?? {})))
    set(name, value);
  set('Content-Type', message.contentType ?? 'application/json');
  if (policy.idHeader) set(policy.idHeader, id);
  if (policy.eventTypeHeader && eventType) {
    set(policy.eventTypeHeader, eventType.replace(/[^\x20-\x7e]/gu, encodeURIComponent));
  }
  // This header holds one value, so it keeps the secret that receivers already have until the overlap ends.
  const shared = secrets.find((secret) => signingOf(secret) === 'hmac');
  if (policy.signature && shared) set(policy.signature.header, policySignature(policy.signature, shared, body));
  const signature = secrets.map((secret) => standardSignature(secret, id, timestamp, body)).join(' ');
  for (const prefix of policy.aliasPrefix ? [policy.aliasPrefix, 'webhook'] : ['webhook']) {
    set(`${prefix}-id`, id);
    set(`${prefix}-timestamp`, timestamp);
    set(`${prefix}-signature`, signature);
  }
  return Object.fromEntries(headers.values());
}
