import { once } from 'node:events';
import { createServer, type IncomingHttpHeaders, type ServerResponse } from 'node:http';
import { createServer as createTlsServer, type ServerOptions } from 'node:https';
import type { AddressInfo } from 'node:net';
import { buffer } from 'node:stream/consumers';

export interface Received {
  id: string;
  path: string;
  headers: IncomingHttpHeaders;
  body: string;
  at: number;
  /** How many requests of this delivery have come to this receiver, this one included. */
  count: number;
  response: ServerResponse;
}

/** A status, a whole answer, or `hold` to leave the answer to the test. */
export type Answer = number | 'hold' | { status?: number; headers?: Record<string, string>; body?: string | Buffer };
export type Behaviour = (request: Received) => Answer | Promise<Answer>;

export const ORDER = { body: '{"order_id":"A-1"}' };

/** Answers each delivery's requests with these in turn, and then with the last for ever. */
export function inTurn(...answers: Answer[]): Behaviour {
  return ({ count }) => answers[Math.min(count, answers.length) - 1] ?? 200;
}

export function respond({ response }: Received, answer: Answer) {
  if (answer === 'hold') return;
  const { status = 200, headers, body } = typeof answer === 'number' ? { status: answer } : answer;
  response.writeHead(status, headers).end(body);
}

/** A receiver on loopback that records what arrives. Set `behaviour` to change its answers. */
export async function startReceiver(behaviour: Behaviour = () => 200, tls?: ServerOptions) {
  const requests: Received[] = [];
  const counts = new Map<string, number>();
  const server = tls ? createTlsServer(tls) : createServer();
  server.on('request', async (request, response) => {
    const bytes = await buffer(request).catch(() => undefined);
    if (!bytes) return;
    const id = String(request.headers['webhook-id']);
    const count = (counts.get(id) ?? 0) + 1;
    counts.set(id, count);
    const { headers, url: path = '' } = request;
    const received = { id, path, headers, body: bytes.toString(), at: performance.now(), count, response };
    requests.push(received);
    respond(received, await receiver.behaviour(received));
  });
  // Longer than the sender's, so that the receiver never closes a connection as a request goes out.
  server.keepAliveTimeout = 120_000;
  await once(server.listen({ port: 0, host: '127.0.0.1', backlog: 4096 }).unref(), 'listening');
  const { port } = server.address() as AddressInfo;
  const receiver = {
    url: `${tls ? 'https' : 'http'}://127.0.0.1:${port}`,
    port,
    server,
    requests,
    behaviour,
    close() {
      server.close();
      server.closeAllConnections();
    },
  };
  return receiver;
}
