import { setTimeout } from 'node:timers/promises';
import type { Store } from '../src/store/store';
import type { Target } from './target';

/** A request that is later than this for its time would bunch up with the next ones, so it takes a new time. */
const MAX_LATENESS_MS = 50;
/** A machine that is always late must still send. */
const MAX_RESERVATIONS = 4;

/** Waits for the endpoint's next free time if that is near. If it is not, returns how long to stay away. */
export async function keepToRate(
  { rateLimits }: Store,
  { key, rateLimit }: Target,
  hasTicket: boolean,
  signal: AbortSignal,
): Promise<number | undefined> {
  for (let tries = 0; rateLimit !== null && tries < MAX_RESERVATIONS; tries++) {
    const slot = await rateLimits.reserve(key, rateLimit, hasTicket || tries > 0);
    if ('returnAt' in slot) return Math.max(1, Math.round(slot.returnAt - Date.now()));
    if (slot.sendAt > Date.now()) await setTimeout(slot.sendAt - Date.now(), undefined, { signal }).catch(() => {});
    if (Date.now() - slot.sendAt <= MAX_LATENESS_MS) break;
  }
  return undefined;
}
