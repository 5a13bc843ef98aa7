import type { ServerResponse } from 'node:http';
import type { Socket } from 'node:net';
import { setTimeout } from 'node:timers/promises';
import { type Answer, startReceiver } from '../../test/support/receiver';
import { chance } from './random';

export const TIMEOUT_MS = 3000;
/** Under this path it answers at once, and is flaky only for this share of the deliveries. */
export const STEADY = { path: '/steady', flakyShare: 0.001 };

/** What the receiver does with a request. */
export type Reply =
  'accept' | 'omit_id' | 'redirect' | 'gateway_timeout' | 'unavailable' | 'refuse' | 'reset' | 'ignore';

/** The receiver's own record of one request. */
export interface Arrival {
  at: number;
  body: string;
  /** What it meant to do, whether or not the sender was there to hear it. */
  reply: Reply;
  /** When the whole answer went out on an open connection; null if it never did. */
  answeredAt: number | null;
  /** The connection closed before it carried another request. */
  wasLastOnConnection: boolean;
}

/** Each reply takes the rolls below its bound that no earlier one took. */
const REPLIES: { reply: Reply; below: number; isForOrders?: true }[] = [
  { reply: 'accept', below: 0.67 },
  { reply: 'omit_id', below: 0.71, isForOrders: true },
  { reply: 'redirect', below: 0.74, isForOrders: true },
  { reply: 'gateway_timeout', below: 0.78, isForOrders: true },
  { reply: 'unavailable', below: 0.88 },
  { reply: 'refuse', below: 0.91 },
  { reply: 'reset', below: 0.97 },
];

export interface FlakyReceiver {
  url: string;
  /** By delivery id, in the order in which they came. */
  arrivals: Map<string, Arrival[]>;
  lastAt(): number;
  close(): void;
}

/** Accepts two requests in three, and fails the others in every way. One delivery in 25 it never accepts. */
export async function startFlakyReceiver(seed: number): Promise<FlakyReceiver> {
  const arrivals = new Map<string, Arrival[]>();
  const latestOn = new WeakMap<Socket, Arrival>();
  let lastAt = 0;
  const receiver = await startReceiver(async ({ id, path, body, count, response }) => {
    receiver.requests.length = 0;
    lastAt = Date.now();
    const isSteady = path.startsWith(STEADY.path) && chance(seed, 'steady', body) >= STEADY.flakyShare;
    const { socket } = response.req;
    const roll = isSteady ? 0 : chance(seed, 'doomed', body) < 0.04 ? 0.8 : chance(seed, 'answer', body, count);
    const reply = replyTo(roll, id.startsWith('sub_'));
    const arrival: Arrival = { at: lastAt, body, reply, answeredAt: null, wasLastOnConnection: socket.destroyed };
    arrivals.set(id, [...(arrivals.get(id) ?? []), arrival]);
    latestOn.set(socket, arrival);
    if (!isSteady) await setTimeout(chance(seed, 'delay', body, count) * 150);
    // The time is taken before the write, since the sender may act on the answer before `finish` is emitted here.
    const now = Date.now();
    if (socket.writable) response.once('finish', () => Object.assign(arrival, { answeredAt: now }));
    return answerFor(reply, id, response);
  });
  receiver.server.on('connection', (socket: Socket) =>
    socket.once('close', () => {
      const arrival = latestOn.get(socket);
      if (arrival) arrival.wasLastOnConnection = true;
    }),
  );
  return { url: receiver.url, arrivals, lastAt: () => lastAt, close: receiver.close };
}

function replyTo(roll: number, isOrder: boolean): Reply {
  return REPLIES.find(({ below, isForOrders }) => roll < below && (isOrder || !isForOrders))?.reply ?? 'ignore';
}

function answerFor(reply: Reply, id: string, response: ServerResponse): Answer {
  if (reply === 'reset') response.destroy();
  const answers: Record<Reply, Answer> = {
    accept: { body: JSON.stringify({ order_id: id }) },
    omit_id: { body: 'thanks' },
    redirect: { status: 303, headers: { location: '/thanks' } },
    gateway_timeout: 504,
    unavailable: 503,
    refuse: 422,
    reset: 'hold',
    ignore: 'hold',
  };
  return answers[reply];
}
