import { setTimeout } from 'node:timers/promises';
import { type Received, respond } from '../../test/support/receiver';
import { DELIVERIES } from '../../test/support/rest';
import { until } from '../../test/support/until';
import { atRate, inParallel, peakMemoryMb, percentile, repeated, timed } from '../support/measure';
import { printTable, printTargets, target } from '../support/report';
import { LONG_WAIT_MS, startRig, startTimingReceiver } from '../support/rig';

const HEALTHY_PER_SECOND = 10;
/** Longer than the overflow queue's heartbeat interval, so that the waiters' heartbeats are in the figure. */
const HEALTHY_SAMPLES = 300;

/** A healthy endpoint's latency beside endpoints that take requests and never answer. */
export async function isolation(): Promise<void> {
  const rows = [await besideSilent(1, 1000), await besideSilent(100, 20)];
  printTable("A healthy endpoint's p95 from send to arrival, in ms", [
    ['silent endpoints', 'alone', 'while the backlog arrives', 'beside the backlog', 'drained in, s', 'peak MB'],
    ...rows.map((row) => Object.values(row)),
  ]);
  printTargets(
    ...rows.flatMap(({ name, alone, beside, drainSeconds }) => [
      target(`${name}: p95 beside / alone`, beside / alone, 'at most', 3),
      target(`${name}: seconds to drain`, drainSeconds, 'at most', 15),
    ]),
  );
}

async function besideSilent(endpoints: number, each: number) {
  const rig = await startRig();
  const healthy = await startTimingReceiver();
  let held: Received[] | undefined = [];
  const silent = await startTimingReceiver((request) => (held?.push(request) ? 'hold' : 200));
  const endpointId = await rig.addEndpoint({ url: healthy.url });
  // Its limit of 120 s keeps the whole backlog waiting on the endpoint. With a short one, most would rest on timers.
  const settings = { account: 'silent', policy: 'simpler-webhook' };
  const silentIds = await repeated(endpoints, (index) =>
    rig.addEndpoint({ ...settings, url: `${silent.url}/${index}` }),
  );
  const p95While = async (goOn: (index: number) => boolean) =>
    percentile(await atRate(HEALTHY_PER_SECOND, goOn, () => healthy.latencyOf(() => rig.send({ endpointId }))), 0.95);

  await rig.rate(healthy, 500, () => inParallel(500, () => rig.send({ endpointId })));
  await setTimeout(2000);
  const alone = await p95While((index) => index < HEALTHY_SAMPLES);
  let isArriving = true;
  const backlog = inParallel(endpoints * each, (index) => rig.send({ endpointId: silentIds[index % endpoints] })).then(
    () => {
      isArriving = false;
    },
  );
  const arriving = await p95While(() => isArriving);
  await backlog;
  await setTimeout(5000);
  const beside = await p95While((index) => index < HEALTHY_SAMPLES);

  const requests = held;
  held = undefined;
  const drainMs = await timed(async () => {
    for (const request of requests) respond(request, 200);
    const waiting = `${DELIVERIES}?account=silent&status=pending,failed,permanently_failed&limit=1`;
    await until(async () => (await rig.api('GET', waiting)).body.data.length === 0, LONG_WAIT_MS);
  });
  const peakMb = peakMemoryMb(rig.pid);
  await rig.stop();
  return { name: `${endpoints} with ${each} each`, alone, arriving, beside, drainSeconds: drainMs / 1000, peakMb };
}
