import { once } from 'node:events';
import { connect } from 'node:net';
import { setTimeout } from 'node:timers/promises';
import { startPostgres } from '../../test/support/postgres';
import { serviceSettings, startService } from '../../test/support/processes';
import { ORDER } from '../../test/support/receiver';
import { API_KEY, DELIVERIES } from '../../test/support/rest';
import { startTestTemporal } from '../../test/support/temporal';
import { until } from '../../test/support/until';
import { atRate, inParallel, peakMemoryMb, timed } from '../support/measure';
import { printTargets, target } from '../support/report';
import { LONG_WAIT_MS, lightClient, ONE_KB, startTimingReceiver, untilReceived } from '../support/rig';

const HEAP_CAP_MB = 256;
const OUTAGE_MS = 60_000;

type Server = Awaited<ReturnType<typeof startService>>;

/** Two `serve` processes on PostgreSQL: input past the limits, a rate limit, and an outage of the database. */
export async function limits(): Promise<void> {
  const [temporal, postgres] = await Promise.all([startTestTemporal(), startPostgres()]);
  const settings = {
    ...serviceSettings(temporal.address, postgres.url),
    NODE_OPTIONS: `--max-old-space-size=${HEAP_CAP_MB}`,
  };
  const servers = await Promise.all([startService('serve', settings), startService('serve', settings)]);
  printTargets(
    ...(await oversized(servers[0])),
    ...(await rateLimit(servers)),
    ...(await outage(servers[0], postgres)),
  );
  await Promise.all(servers.map((server) => server.stop()));
  await Promise.all([temporal.stop(), postgres.remove()]);
}

async function oversized(server: Server) {
  const large = Buffer.alloc(100_000_000, 'x');
  const nested = `{"url":"http://127.0.0.1:1/","payload":${'['.repeat(100_000)}${']'.repeat(100_000)}}`;
  const headers = Object.fromEntries(Array.from({ length: 10_000 }, (_, index) => [`X-${index}`, 'v']));
  const inBody = JSON.stringify({ url: 'http://127.0.0.1:1/', payload: 1, headers });
  const requests: Record<string, [string, Buffer | string]> = {
    '100 MB': [`Content-Length: ${large.length}\r\n\r\n`, large],
    '100 MB in chunks': [`Transfer-Encoding: chunked\r\n\r\n${large.length.toString(16)}\r\n`, large],
    'JSON 100,000 deep': [`Content-Length: ${nested.length}\r\n\r\n`, nested],
    '10,000 HTTP headers': [`${Object.keys(headers).join(': v\r\n')}: v\r\n\r\n`, ''],
    "10,000 of a delivery's headers": [`Content-Length: ${inBody.length}\r\n\r\n`, inBody],
  };
  const before = peakMemoryMb(server.pid);
  const rows = [];
  for (const [name, [head, body]] of Object.entries(requests)) {
    const socket = connect(server.port, '127.0.0.1');
    const elapsedMs = await timed(async () => {
      socket.write(`POST ${DELIVERIES} HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer ${API_KEY}\r\n${head}`);
      socket.write(body);
      // A server that hangs up on a sender may cut off its own answer. That too is a refusal.
      const [answer] = await once(socket, 'data').catch(() => ['HTTP/1.1 413']);
      if (!String(answer).startsWith('HTTP/1.1 4')) throw new Error(`${name} was not refused: ${answer}`);
    });
    socket.on('error', () => {}).destroy();
    rows.push(target(`${name}: ms until refused`, elapsedMs, 'at most', 1000));
  }
  return [
    ...rows,
    target(
      `MB that those added to the peak, with the heap capped at ${HEAP_CAP_MB}`,
      peakMemoryMb(server.pid) - before,
      'at most',
      100,
    ),
  ];
}

async function rateLimit(servers: [Server, Server]) {
  const receiver = await startTimingReceiver();
  const [first, second] = [lightClient(servers[0].url), lightClient(servers[1].url)];
  const endpointId = await first.addEndpoint({ url: receiver.url, rateLimit: 20 });
  await untilReceived(receiver, 600, () =>
    inParallel(600, (index) => (index % 2 ? first : second).send({ endpointId })),
  );
  const times = [...receiver.arrivals.values()].flat().sort((a, b) => a - b);
  const rate = ((times.length - 1) * 1000) / (Math.max(...times) - Math.min(...times));
  const busiest = Math.max(
    ...times.map((start) => times.filter((time) => time >= start && time < start + 1000).length),
  );
  return [
    target('a limit of 20 a second with two workers: mean rate', rate, 'at least', 18),
    target('a limit of 20 a second with two workers: busiest second', busiest, 'at most', 22),
  ];
}

async function outage(server: Server, postgres: Awaited<ReturnType<typeof startPostgres>>) {
  const receiver = await startTimingReceiver(() => setTimeout(300, ORDER));
  const client = lightClient(server.url);
  const request = { url: receiver.url, reference: 'outage', maxAttempts: 1 };
  const count = 700;
  const load = atRate(
    10,
    (index) => index < count,
    (index) => client.post(index % 2 ? DELIVERIES : '/v1/submissions?waitMs=0', request, ONE_KB),
  );
  await setTimeout(5000);
  await postgres.stop();
  await setTimeout(OUTAGE_MS);
  await postgres.start();
  await load;

  const counted = async (status: string) =>
    (await server.api('POST', `${DELIVERIES}/retry`, { reference: 'outage', status, dryRun: true })).body.matched;
  await until(
    async () => receiver.arrivals.size >= count && (await counted('pending,failed')) === 0,
    LONG_WAIT_MS / 10,
  ).catch(() => {});
  return [
    target(
      `60 s without the database: of ${count} with one attempt each, not delivered`,
      count - receiver.arrivals.size,
      'at most',
      0,
    ),
    target('60 s without the database: sent twice', receiver.count() - receiver.arrivals.size, 'at most', 0),
  ];
}
