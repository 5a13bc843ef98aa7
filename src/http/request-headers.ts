import type { Policy } from '../core/policy-schema';
import { policySignature, standardSignature } from './signing';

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

  set('User-Agent', 'Postrider');
  for (const [name, value] of message.headers.flatMap((layer) => Object.entries(layer ?? {}))) set(name, value);
  set('Content-Type', message.contentType ?? 'application/json');
  if (policy.idHeader) set(policy.idHeader, id);
  if (policy.eventTypeHeader && eventType) {
    set(policy.eventTypeHeader, eventType.replace(/[^\x20-\x7e]/gu, encodeURIComponent));
  }
  // This header holds one value, so it keeps the secret that receivers already have until the overlap ends.
  if (policy.signature) set(policy.signature.header, policySignature(policy.signature, secrets[0], body));
  set('webhook-id', id);
  set('webhook-timestamp', timestamp);
  set('webhook-signature', secrets.map((secret) => standardSignature(secret, id, timestamp, body)).join(' '));
  return Object.fromEntries(headers.values());
}
