import { createHash, randomUUID } from 'node:crypto';
import type { Kind } from './delivery';

export const ID_PATTERN = /^[\w:-]{1,200}$/;
export const ID_RULE = 'must be 1 to 200 letters, digits, "_", "-" or ":"';

const PREFIX: Record<Kind, string> = { webhook: 'msg', submission: 'sub' };

export function sha256(text: string | Uint8Array): string {
  return createHash('sha256').update(text).digest('hex');
}

const latest = { time: 0, sequence: 0 };

/** Begins with the time, so that a burst's rows lie together in an index, and in the order in which they were made. */
export function randomId(prefix: string): string {
  const time = Math.max(Date.now(), latest.time);
  Object.assign(latest, { time, sequence: time === latest.time ? (latest.sequence + 1) % 0x1000 : 0 });
  const random = randomUUID();
  const hex = (value: number, digits: number) => value.toString(16).padStart(digits, '0');
  return `${prefix}_${hex(time, 11)}${hex(latest.sequence, 3)}${random.slice(0, 6)}${random.slice(-12)}`;
}

/** The same parts give the same id in every release: idempotency keys depend on it. */
export function derivedId(prefix: string, parts: readonly (string | null)[]): string {
  return `${prefix}_${sha256(JSON.stringify(parts)).slice(0, 32)}`;
}

interface Keyed {
  idempotencyKey?: string;
  account?: string;
  url?: string;
  endpointId?: string;
}

export function deliveryId(kind: Kind, { idempotencyKey, url, endpointId, account }: Keyed): string {
  if (idempotencyKey === undefined) return randomId(PREFIX[kind]);
  // An endpoint has one account, so naming it or not makes no other delivery.
  const destination = url === undefined ? [endpointId ?? null] : [account ?? null, new URL(url).href];
  return derivedId(PREFIX[kind], [...destination, idempotencyKey]);
}

/** Whether an id is one that a send handed to its caller after checking the request, and not a raw start's own. */
export function isIssuedId(id: string): boolean {
  return /^(msg|sub)_[0-9a-f]{32}$/.test(id);
}

export function eventId({ account, idempotencyKey }: Keyed & { account: string }): string {
  return idempotencyKey === undefined ? randomId('evt') : derivedId('evt', [account, idempotencyKey]);
}
