import { setTimeout } from 'node:timers/promises';
import { startReceiver } from '../../test/support/receiver';
import { chance } from './random';

export const TIMEOUT_MS = 3000;

/** The receiver's own record of one request. */
export interface Arrival {
  at: number;
  body: string;
  /** It meant to answer with a success, whether or not the sender was there to hear it. */
  accepted: boolean;
}

/** Accepts two requests in three, and fails the others in every way. One delivery in 25 it never accepts. */
export async function startFlakyReceiver(seed: number) {
  const arrivals = new Map<string, Arrival[]>();
  let lastAt = 0;
  const receiver = await startReceiver(async ({ id, body, count, response }) => {
    lastAt = Date.now();
    const roll = chance(seed, 'doomed', body) < 0.04 ? 0.8 : chance(seed, 'answer', body, count);
    arrivals.set(id, [...(arrivals.get(id) ?? []), { at: lastAt, body, accepted: roll < 0.67 }]);
    await setTimeout(chance(seed, 'delay', body, count) * 150);
    if (roll < 0.67) return { body: JSON.stringify({ order_id: id }) };
    if (roll < 0.88) return 503;
    if (roll < 0.91) return 422;
    if (roll < 0.97) response.destroy();
    return 'hold';
  });
  return { url: receiver.url, arrivals, lastAt: () => lastAt, close: receiver.close };
}
