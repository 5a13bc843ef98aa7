import { once } from 'node:events';
import { createServer, type IncomingMessage } from 'node:http';
import { buffer } from 'node:stream/consumers';
import { setTimeout } from 'node:timers/promises';
import { LRUCache } from 'lru-cache';
import { messageOf } from '../../core/errors';
import { cannotListen, LOOPBACK } from '../../dev/ports';
import { verify } from '../../http/verify';
import { type ApiFlags, localDev } from '../api-client';
import { printNote, printResult } from '../output';
import { stopSignal } from '../stop-signal';

export interface ListenFlags extends ApiFlags {
  port: number;
  secret?: string;
  fail?: number;
  status?: number;
  delayMs?: number;
}

/** A receiver to try things against. It answers with an `order_id`, so that it takes orders too. */
export async function listen(flags: ListenFlags): Promise<void> {
  const requestsSeen = new LRUCache<string, number>({ max: 100_000 });
  const failures = flags.fail ?? (flags.status === undefined ? 0 : Number.POSITIVE_INFINITY);

  const server = createServer(async (request, response) => {
    const body = await buffer(request).catch(() => Buffer.alloc(0));
    const id = String(request.headers['webhook-id'] ?? '-');
    const count = (requestsSeen.get(id) ?? 0) + 1;
    requestsSeen.set(id, count);
    const problem = signatureProblem(flags, request, body);
    // Only a secret that was asked for refuses: an endpoint's deliveries are not signed with the local one.
    const status = problem && flags.secret ? 401 : count <= failures ? (flags.status ?? 500) : 200;

    const event = {
      id,
      path: request.url,
      verified: !problem,
      status,
      headers: request.headers,
      body: body.toString(),
    };
    printResult(flags, event, () => [
      `${new Date().toISOString()}  ${request.method} ${request.url}  ${id}  ${problem ? `not verified: ${problem}` : 'signature verified'}  → ${status}`,
      `  ${event.body}`,
    ]);
    await setTimeout(flags.delayMs ?? 0);
    response.writeHead(status, { 'content-type': 'application/json' });
    response.end(
      JSON.stringify(
        status === 200 ? { order_id: `order_${id.slice(-8)}` } : { error: problem ?? 'failing on request' },
      ),
    );
  });
  await once(server.listen(flags.port, LOOPBACK), 'listening').catch((error) =>
    Promise.reject(cannotListen(error, flags.port, '--port')),
  );
  printNote(`Listening on http://${LOOPBACK}:${flags.port}. Ctrl-C stops it.`);
  await stopSignal();
}

function signatureProblem(flags: ListenFlags, request: IncomingMessage, body: Buffer): string | undefined {
  try {
    const secret =
      flags.secret ??
      (process.env.POSTRIDER_SIGNING_SECRET?.trim() || localDev(flags)?.keys().POSTRIDER_SIGNING_SECRET);
    if (!secret) return 'there is no secret; pass --secret.';
    verify(body, request.headers, secret);
    return undefined;
  } catch (error) {
    return messageOf(error);
  }
}
