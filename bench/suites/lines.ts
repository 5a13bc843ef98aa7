import { setTimeout } from 'node:timers/promises';
import { type Received, respond } from '../../test/support/receiver';
import { costOf } from '../support/cost';
import { startHealthy } from '../support/healthy';
import { childRunning, cpuMs, inParallel, peakMemoryMb, repeated } from '../support/measure';
import { printTable, printTargets, target } from '../support/report';
import { type Rig, startRig, startTimingReceiver, type TimingReceiver } from '../support/rig';

const SETTLE_MS = 8000;

/** What a backlog behind a silent endpoint costs, and costs others. */
export async function waiting(): Promise<void> {
  const rig = await startRig();
  const healthy = await startHealthy(rig);
  const alone = await healthy.p95();
  const silent = await startTimingReceiver(() => 'hold');
  const endpointId = await rig.addEndpoint({ url: silent.url, policy: 'simpler-webhook' });
  let last = '';
  const grow = async (count: number) => {
    await inParallel(count, async () => {
      last = await rig.send({ endpointId });
    });
    await setTimeout(SETTLE_MS);
    const { actions } = await costOf(rig.temporal, last);
    return { cores: await coresOver(rig, 30_000), actions: (await costOf(rig.temporal, last)).actions - actions };
  };
  const [few, many] = [await grow(2000), await grow(18_000)];
  const beside = await healthy.p95();
  printTable('Behind a silent endpoint', [
    ['p95 alone, ms', 'beside 20,000', 'peak MB'],
    [alone, beside, peakMemoryMb(rig.pid)],
  ]);
  printTargets(
    target('cores while 2,000 wait', few.cores, 'at most', 0.2),
    target('cores while 20,000 wait', many.cores, 'at most', 0.2),
    target('billable actions of one in line', few.actions + many.actions, 'at most', 0),
    target('healthy p95 beside 20,000 / alone', beside / alone, 'at most', 2),
  );
  await rig.stop();
}

/** What a backlog whose attempts keep timing out costs others. */
export async function timeouts(): Promise<void> {
  const rig = await startRig();
  const healthy = await startHealthy(rig);
  const alone = await healthy.p95();
  const silent = await startTimingReceiver(() => 'hold');
  await inParallel(1000, () => rig.send({ url: silent.url, policy: 'tokencashflow' }));
  await setTimeout(SETTLE_MS);
  const beside = await healthy.p95((index) => index < 400);
  printTargets(target(`healthy p95 beside 1,000 / alone (${Math.round(alone)} ms)`, beside / alone, 'at most', 3));
  await rig.stop();
}

/** How fast a line moves: once its receiver is back, and in order of keys. */
export async function lines(): Promise<void> {
  const rig = await startRig();
  const healthy = await startHealthy(rig);
  const plain = await healthy.rate();
  const drain = await drained(rig, 2000);
  const ordered = await startTimingReceiver(({ headers }) => (headers['x-stuck'] ? 500 : 200));
  const keyed = await keyedRate(rig, ordered);

  const stuck = {
    url: ordered.url,
    orderingKey: 'stuck',
    headers: { 'x-stuck': '1' },
    policy: { backoff: { type: 'table', waitsMs: [86_400_000] } },
  };
  await inParallel(5001, () => rig.send(stuck));
  await setTimeout(SETTLE_MS);
  const besideBlocked = await keyedRate(rig, ordered);

  printTable('Lines', [
    ['plain, a second', 'draining', '100 keys', '… beside 5,000 blocked'],
    [plain, drain.rate, keyed, besideBlocked],
  ]);
  printTargets(
    target('draining / plain', drain.rate / plain, 'at least', 0.6),
    target('draining: most requests in flight', drain.mostInFlight, 'at most', 64),
    target('draining: furthest that one came from its turn', drain.furthest, 'at most', 128),
    target('100 keys of 20 / plain', keyed / plain, 'at least', 0.5),
    target('… beside a key with 5,000 blocked / without', besideBlocked / keyed, 'at least', 0.85),
  );
  await rig.stop();
}

function keyedRate(rig: Rig, receiver: TimingReceiver): Promise<number> {
  const sendKey = (key: number) => repeated(20, () => rig.send({ url: receiver.url, orderingKey: `key-${key}` }));
  return rig.rate(receiver, 2000, () => inParallel(100, sendKey));
}

async function drained(rig: Rig, count: number) {
  const held: Received[] = [];
  let inFlight = 0;
  let mostInFlight = 0;
  const track = ({ response }: Received) => {
    mostInFlight = Math.max(mostInFlight, ++inFlight);
    response.once('finish', () => inFlight--);
  };
  const receiver = await startTimingReceiver((request) => {
    track(request);
    held.push(request);
    return 'hold';
  });
  const endpointId = await rig.addEndpoint({ url: receiver.url, policy: 'simpler-webhook' });
  const sent: string[] = [];
  await inParallel(count, async () => sent.push(await rig.send({ endpointId })));
  await setTimeout(SETTLE_MS);
  const rate = await rig.rate(
    receiver,
    count,
    async () => {
      receiver.answerWith((request) => track(request) ?? 200);
      for (const request of held) respond(request, 200);
    },
    count - held.length,
  );
  const turns = new Map(sent.map((id, turn) => [id, turn]));
  const furthest = Math.max(...[...receiver.arrivals.keys()].map((id, n) => Math.abs((turns.get(id) ?? 0) - n)));
  return { rate, mostInFlight, furthest };
}

async function coresOver({ pid }: Rig, ms: number): Promise<number> {
  const used = () => cpuMs(pid) + cpuMs(childRunning(pid, 'start-dev'));
  const before = used();
  await setTimeout(ms);
  return (used() - before) / ms;
}
