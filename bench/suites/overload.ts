import { setTimeout } from 'node:timers/promises';
import { DELIVERIES, ENDPOINTS } from '../../test/support/rest';
import { until } from '../../test/support/until';
import { startHealthy } from '../support/healthy';
import { atRate, bodyOfSize, inParallel, memoryMb, peakMemoryMb, repeated } from '../support/measure';
import { printTable, printTargets, target } from '../support/report';
import { LONG_WAIT_MS, lightClient, type Rig, startRig, startTimingReceiver, untilReceived } from '../support/rig';

const OFFER_MS = 60_000;
const SILENT_RUNS = Number(process.env.BENCH_RUNS ?? 10);
const SOAK_MINUTES = 15;

/** Deliveries finished a second while more are offered than can be, by senders that do not slow down. */
export async function overload(): Promise<void> {
  const rig = await startRig();
  const capacity = await (await startHealthy(rig)).rate();
  const receiver = await startTimingReceiver();
  const endpointId = await rig.addEndpoint({ url: receiver.url });
  const rows = [];
  for (const times of [1, 3, 10]) {
    const [before, endAt] = [receiver.count(), Date.now() + OFFER_MS];
    const offering = atRate(
      capacity * times,
      () => Date.now() < endAt,
      () => rig.send({ endpointId }).catch((error: Error) => error),
    );
    const rate = await setTimeout(OFFER_MS).then(() => ((receiver.count() - before) * 1000) / OFFER_MS);
    const answers = await offering;
    const errors = answers.filter((answer) => answer instanceof Error);
    await until(() => receiver.count() - before >= answers.length - errors.length, LONG_WAIT_MS);
    const unclear = errors.filter(({ message }) => !message.includes('"overloaded"')).length;
    const ids = answers.filter((answer) => typeof answer === 'string');
    rows.push({
      times,
      offered: answers.length,
      refused: errors.length,
      rate,
      unclear,
      timedOut: await timeoutsIn(rig, ids),
    });
  }
  printTable(`Offered for ${OFFER_MS / 1000} s, against a capacity of ${Math.round(capacity)} a second`, [
    ['times', 'offered', 'refused', 'finished a second', 'other errors', 'tasks timed out'],
    ...rows.map((row) => Object.values(row)),
  ]);
  const best = Math.max(...rows.map(({ rate }) => rate));
  printTargets(
    ...rows.map(({ times, rate }) => target(`${times} times: finished / the best`, rate / best, 'at least', 0.85)),
    target(
      'workflow tasks that timed out',
      rows.reduce((sum, row) => sum + row.timedOut, 0),
      'at most',
      0,
    ),
    target(
      'errors other than a refusal',
      rows.reduce((sum, row) => sum + row.unclear, 0),
      'at most',
      0,
    ),
  );
  await rig.stop();
}

/** A first success has 8 events, so only longer histories need to be read. */
async function timeoutsIn({ temporal }: Rig, ids: string[]): Promise<number> {
  const wanted = new Set(ids);
  let timedOut = 0;
  for await (const { workflowId } of temporal.workflow.list({ query: 'HistoryLength > 8' })) {
    const events = wanted.has(workflowId) ? (await temporal.workflow.getHandle(workflowId).fetchHistory()).events : [];
    timedOut += events?.filter((event) => event.workflowTaskTimedOutEventAttributes).length ?? 0;
  }
  return timedOut;
}

/** Others' latency while 500 silent endpoints get 4 deliveries each, under the standard policy. */
export async function silent(): Promise<void> {
  const rows = await repeated(SILENT_RUNS, async (run) => {
    const rig = await startRig();
    const healthy = await startHealthy(rig, { withOrders: true });
    const { url, close } = await startTimingReceiver(() => 'hold');
    const ids = await repeated(500, (n) => rig.addEndpoint({ account: `silent-${n}`, url: `${url}/${n}` }));
    const alone = await healthy.p95((index) => index < 100);
    const during = await healthy.p95During(inParallel(2000, (n) => rig.send({ endpointId: ids[n % 500] })));
    const after = await healthy.p95();
    await rig.stop();
    close();
    console.log(`  run ${run + 1} of ${SILENT_RUNS}: ${[alone, during, after].map(Math.round).join(', ')} ms`);
    return { alone, during, after };
  });
  printTargets(
    target(
      'worst p95 while they arrive / alone',
      Math.max(...rows.map((row) => row.during / row.alone)),
      'at most',
      20,
    ),
    target(
      'worst p95 once they are accepted / alone',
      Math.max(...rows.map((row) => row.after / row.alone)),
      'at most',
      3,
    ),
  );
}

/** Others' latency beside a merchant's script that polls, tests and bulk-retries without a pause. */
export async function token(): Promise<void> {
  const rig = await startRig();
  const healthy = await startHealthy(rig, { withOrders: true });
  const receiver = await startTimingReceiver(() => 500);
  const endpointId = await rig.addEndpoint({ account: 'greedy', url: receiver.url, maxAttempts: 1 });
  await untilReceived(receiver, 500, () => inParallel(500, () => rig.send({ endpointId })));
  await setTimeout(10_000);
  const alone = await healthy.p95();
  const script = lightClient(rig.url, (await rig.api('POST', '/v1/accounts/greedy/tokens')).body.token);
  const calls = [
    () => script.get(`${DELIVERIES}?limit=250`),
    () => script.post(`${ENDPOINTS}/${endpointId}/test`, {}),
    () => script.post(`${DELIVERIES}/retry`, {}),
  ];
  let isOver = false;
  const hammering = inParallel(
    90,
    async (n) => {
      while (!isOver) await calls[n % 3]?.().catch(() => {});
    },
    90,
  );
  const beside = await healthy.p95((index) => index < 300);
  isOver = true;
  await hammering;
  printTargets(target(`p95 beside one token / alone (${Math.round(alone)} ms)`, beside / alone, 'at most', 3));
  await rig.stop();
}

/** Memory while large deliveries wait, and while a small heap takes them all up again. */
export async function memory(): Promise<void> {
  const first = await startRig();
  const receiver = await startTimingReceiver(() => 503);
  const [body, policy] = [bodyOfSize(500 * 1024), { backoff: { type: 'table', waitsMs: [86_400_000] } }];
  const ids: string[] = [];
  await untilReceived(receiver, 2000, () =>
    inParallel(2000, async () => ids.push(await first.send({ url: receiver.url, policy }, body))),
  );
  await setTimeout(5000);
  const [waiting, peak] = [memoryMb(first.pid), peakMemoryMb(first.pid)];
  await first.stop();
  const second = await startRig({ NODE_OPTIONS: '--max-old-space-size=512' }, first.dataDir);
  await untilReceived(receiver, 2000, () =>
    inParallel(2000, (n) => second.temporal.workflow.getHandle(ids[n] ?? '').signal('retry')),
  );
  printTargets(
    target('MB while 2,000 of 500 KiB wait', waiting, 'at most', 700),
    target('… at the peak while they arrived', peak, 'at most', 700),
    target('… at the peak, retried after a restart with a 512 MB heap', peakMemoryMb(second.pid), 'at most', 700),
  );
  await second.stop();
}

/** Memory at half the capacity, under a load of which a tenth keeps failing. */
export async function soak(): Promise<void> {
  const rig = await startRig();
  const rate = (await (await startHealthy(rig)).rate()) / 2;
  console.log(`  ${Math.round(rate)} a second`);
  const receiver = await startTimingReceiver(({ path }) => (path === '/0' ? 503 : 200));
  const ids = await repeated(10, (n) => rig.addEndpoint({ url: `${receiver.url}/${n}` }));
  const sizes = await repeated(SOAK_MINUTES, async (minute) => {
    await atRate(
      rate,
      (index) => index < rate * 60,
      (index) => rig.send({ endpointId: ids[index % 10] }),
    );
    console.log(`  minute ${minute + 1}: ${Math.round(memoryMb(rig.pid))} MB`);
    return memoryMb(rig.pid);
  });
  printTargets(
    target(
      'most in the last five minutes / the five before',
      Math.max(...sizes.slice(-5)) / Math.max(...sizes.slice(-10, -5)),
      'at most',
      1.05,
    ),
  );
  await rig.stop();
}
