import { createWriteStream } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { setTimeout } from 'node:timers/promises';
import { connect } from '../../src/client';
import { makeAuthority, makeCertificate } from '../../test/support/certificate';
import { startPostgres } from '../../test/support/postgres';
import { runCli } from '../../test/support/processes';
import { API_KEY, DELIVERIES, ENDPOINTS } from '../../test/support/rest';
import { scratchDirectory } from '../../test/support/scratch';
import { until } from '../../test/support/until';
import { bullMq } from '../baselines/contenders';
import { costOf } from '../support/cost';
import { fillLog } from '../support/fill-log';
import { startHealthy } from '../support/healthy';
import { bodyOfSize, inParallel, median, peakMemoryMb, repeated, timed } from '../support/measure';
import { printTable, printTargets, target } from '../support/report';
import { LONG_WAIT_MS, ONE_KB, type Rig, startCountingReceiver, startRig, startTimingReceiver } from '../support/rig';

const BURST = 20_000;
type Counted = { count(): number };

/** Deliveries a second, from the first call until `count` have arrived and the log has none pending. */
async function rateOf(
  rig: Rig,
  receiver: Counted,
  count: number,
  load: () => Promise<unknown>,
  filter = 'status=pending',
): Promise<number> {
  const expected = receiver.count() + count;
  const elapsedMs = await timed(async () => {
    await load();
    await until(() => receiver.count() >= expected, LONG_WAIT_MS);
    await until(
      async () => (await rig.api('GET', `${DELIVERIES}?${filter}&limit=1`)).body.data.length === 0,
      LONG_WAIT_MS,
    );
  });
  return (count * 1000) / elapsedMs;
}

/** Two senders post pages through REST. */
function post(
  rig: Rig,
  count: number,
  fieldsOf: (n: number) => object,
  { payload = ONE_KB, size = 1000, name = 'deliveries' } = {},
): Promise<void> {
  const item = (n: number) => `${JSON.stringify(fieldsOf(n)).slice(0, -1)},"payload":${payload}}`;
  const path = name === 'events' ? '/v1/events' : DELIVERIES;
  return inParallel(
    count / size,
    (page) =>
      rig.batch(
        path,
        name,
        Array.from({ length: size }, (_, n) => item(page * size + n)),
      ),
    2,
  );
}

async function toOneEndpoint(rig: Rig, receiver: Counted & { url: string }) {
  const endpointId = await rig.addEndpoint({ url: receiver.url });
  const rate = (count = BURST) => rateOf(rig, receiver, count, () => post(rig, count, () => ({ endpointId })));
  await rate(3000);
  return { endpointId, rate };
}

/** Batches through each interface, beside single sends and BullMQ. */
export async function bursts(): Promise<void> {
  const receiver = await startCountingReceiver();
  const [rig, queue, postgres] = [await startRig(), await bullMq(receiver), await startPostgres()];
  const healthy = await startHealthy(rig, { withOrders: true });
  const [single, alone] = [await healthy.rate(500), await healthy.p95((index) => index < 100)];
  const { endpointId, rate } = await toOneEndpoint(rig, receiver);
  await queue.bulkRate(3000);
  const rounds = await repeated(3, async () => ({ ours: await rate(), theirs: await queue.bulkRate(BURST) }));
  const [rest, bull] = [median(rounds.map(({ ours }) => ours)), median(rounds.map(({ theirs }) => theirs))];
  const [{ id }] = (await rig.api('GET', `${DELIVERIES}?limit=1`)).body.data;
  const { actions } = await costOf(rig.temporal, (await rig.api('GET', `${DELIVERIES}/${id}`)).body.workflowId);
  const during = await healthy.p95During(rate());

  const client = await connect({ address: rig.address });
  const sdk = await rateOf(rig, receiver, BURST, () =>
    client.sendMany(Array(BURST).fill({ endpointId, body: ONE_KB })),
  );
  await inParallel(3000, (n) => rig.addEndpoint({ account: `shop-${n}`, url: `${receiver.url}/${n}` }));
  const events = await rateOf(rig, receiver, BURST, () =>
    post(rig, BURST, (n) => ({ account: `shop-${n % 3000}`, eventType: 'paid' }), { name: 'events' }),
  );
  await Promise.all([client.close(), rig.stop(), queue.stop?.()]);
  const onPostgres = await startRig({ POSTRIDER_DATABASE_URL: postgres.url });
  const pg = await (await toOneEndpoint(onPostgres, receiver)).rate();
  await onPostgres.stop();
  await postgres.remove();

  printTable(`${BURST} deliveries of 1 KB, a second`, [
    ['single sends', 'BullMQ', 'REST', 'SDK', 'PostgreSQL', 'events over 3,000 accounts'],
    [single, bull, rest, sdk, pg, events],
  ]);
  printTargets(
    target('REST / single sends', rest / single, 'at least', 25),
    target('REST / BullMQ', rest / bull, 'at least', 1),
    ...Object.entries({ SDK: sdk, PostgreSQL: pg, events }).map(([name, figure]) =>
      target(`${name} / BullMQ`, figure / bull, 'at least', 0.6),
    ),
    target('billable actions in the history of 1,000', actions, 'at most', 20),
    target(`others' p95 during a burst / alone (${Math.round(alone)} ms)`, during / alone, 'at most', 5),
  );
}

/** Ten times the burst, a kill amid one, and one onto a long log. */
export async function largeBursts(): Promise<void> {
  const receiver = await startCountingReceiver();
  const first = await startRig();
  const { endpointId, rate } = await toOneEndpoint(first, receiver);
  const [usual, long] = [await rate(), await rate(10 * BURST)];
  const peak = peakMemoryMb(first.pid);

  const before = receiver.count();
  await post(first, BURST, () => ({ endpointId }));
  await first.stop();
  await fillLog(join(first.dataDir, 'postrider.db'), 'old', 1_000_000 - before - BURST, Date.now() - 60_000);
  const second = await startRig({}, first.dataDir);
  await rateOf(second, receiver, before + BURST - receiver.count(), async () => {});
  const again = receiver.count() - before - BURST;
  const onLongLog = await (await toOneEndpoint(second, receiver)).rate();
  printTargets(
    target(`200,000 / 20,000 (${Math.round(usual)} a second)`, long / usual, 'at least', 0.8),
    target('onto a log of 1,000,000 / an empty one', onLongLog / usual, 'at least', 0.8),
    target('peak MB', peak, 'at most', 700),
    target('sent again after kill -9, with none left pending', again, 'at most', 1000),
  );
  await second.stop();
}

/** Bursts that are not the best case. */
export async function burstShapes(): Promise<void> {
  const certificate = makeCertificate();
  const rig = await startRig({ NODE_EXTRA_CA_CERTS: certificate.file });
  const plain = await startCountingReceiver();
  const rows: [string, number][] = [];
  const note = (name: string, rate: number) => {
    rows.push([name, rate]);
    console.log(`  ${name}: ${Math.round(rate)}`);
  };
  const { endpointId, rate } = await toOneEndpoint(rig, plain);
  note('1 KB to one endpoint', await rate(10_000));
  note('HTTPS', await (await toOneEndpoint(rig, await startCountingReceiver(() => 200, certificate))).rate(10_000));
  const large = { payload: bodyOfSize(100 * 1024), size: 100 };
  note('100 KiB', await rateOf(rig, plain, 1000, () => post(rig, 1000, () => ({ endpointId }), large)));

  const slow = await startCountingReceiver(() => setTimeout(200, 200));
  note(
    '100 receivers that take 200 ms',
    await rateOf(rig, slow, 10_000, () => post(rig, 10_000, (n) => ({ url: `${slow.url}/${n % 100}` }))),
  );
  const flaky = await startCountingReceiver((n) => (n % 50 === 0 ? 500 : 200));
  const failing = await rig.addEndpoint({ url: flaky.url, maxAttempts: 1 });
  note('2% failing', await rateOf(rig, flaky, 10_000, () => post(rig, 10_000, () => ({ endpointId: failing }))));

  const job = (count: number, path: string, request: object) =>
    rateOf(rig, plain, count, () => rig.post(path, request));
  await rig.api('PATCH', `${ENDPOINTS}/${failing}`, { url: plain.url });
  await setTimeout(10_000);
  note('a bulk retry', await job(200, `${DELIVERIES}/retry`, { endpointId: failing, ratePerSecond: 1000 }));
  await post(rig, 300, () => ({ account: 'late', eventType: 'paid' }), { name: 'events', size: 300 });
  note(
    'a replay',
    await job(300, `${ENDPOINTS}/${await rig.addEndpoint({ account: 'late', url: plain.url })}/replay`, {
      since: new Date(0),
    }),
  );

  const file = join(scratchDirectory(), 'lines.jsonl');
  const lines = 10_000;
  await pipeline(Array(lines).fill(`{"payload":${large.payload}}\n`), createWriteStream(file));
  const env = { POSTRIDER_URL: rig.url, POSTRIDER_API_KEY: API_KEY };
  note(
    '--lines, 1 GB in lines of 100 KiB',
    await rateOf(rig, plain, lines, () => runCli(['send', '--lines', file, '--endpoint', endpointId], { env })),
  );

  const silent = await startCountingReceiver(() => new Promise(() => {}));
  const mixed = (n: number) =>
    n % 10 === 0 ? { url: `${silent.url}/${n % 100}` } : { url: `${plain.url}/${n % 100}`, account: 'answering' };
  note(
    'a tenth of 100 endpoints silent: the rest',
    await rateOf(rig, plain, 9000, () => post(rig, 10_000, mixed), 'status=pending&account=answering'),
  );
  printTable('Bursts', [
    ['', 'a second', 'of the first'],
    ...rows.map(([name, figure]) => [name, figure, figure / (rows[0]?.[1] ?? 1)]),
  ]);
  await rig.stop();
}

/** What each kind of credential costs, once its token is cached and its connections stand. */
export async function credentials(): Promise<void> {
  const { ca, issue } = makeAuthority();
  const receiver = await startCountingReceiver(undefined, {
    ...issue('bank'),
    ca,
    requestCert: true,
    rejectUnauthorized: false,
  });
  const tokenServer = await startTimingReceiver(() => ({ body: `{"access_token":"${'t'.repeat(800)}"}` }));
  const trusted = join(scratchDirectory(), 'ca.pem');
  await writeFile(trusted, ca);
  const rig = await startRig({ NODE_EXTRA_CA_CERTS: trusted });
  const kinds = {
    plain: {},
    OAuth2: { oauth2: { tokenUrl: tokenServer.url, clientId: 'a', clientSecret: 'b' } },
    'mutual TLS': { tls: { ca, ...issue('sender') } },
    Ed25519: { signing: 'ed25519' },
  };
  const runs = await Promise.all(
    Object.entries(kinds).map(async ([name, fields]) => {
      const endpointId = await rig.addEndpoint({ url: receiver.url, ...fields });
      return { name, endpointId, single: [] as number[], batch: [] as number[] };
    }),
  );
  for (let round = 0; round < 4; round++) {
    for (const { endpointId, single, batch } of runs) {
      single.push(await rateOf(rig, receiver, 200, () => inParallel(200, () => rig.send({ endpointId }))));
      batch.push(await rateOf(rig, receiver, 5000, () => post(rig, 5000, () => ({ endpointId }))));
    }
  }
  await rig.stop();
  // The first round only warms up.
  const rows = runs.map(({ name, single, batch }) => [name, median(single.slice(1)), median(batch.slice(1))]);
  printTable('Deliveries a second, over HTTPS', [['', 'single sends', 'batches'], ...rows]);
}
