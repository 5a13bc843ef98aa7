import { setTimeout } from 'node:timers/promises';
import { inParallel, median, peakMemoryMb, repeated } from '../support/measure';
import { printTable, printTargets, target } from '../support/report';
import { type Rig, startRig, startTimingReceiver, untilReceived } from '../support/rig';

const PARKED = 20_000;

/** Throughput and memory while many deliveries wait on timers. A second, empty `dev` takes turns with it. */
export async function parked(): Promise<void> {
  const [empty, full] = [await startRig(), await startRig()];
  const healthy = await startTimingReceiver();
  const failing = await startTimingReceiver(() => 503);
  const policy = { backoff: { type: 'table', waitsMs: [86_400_000] } };
  await untilReceived(failing, PARKED, () => inParallel(PARKED, () => full.send({ url: failing.url, policy })));

  const rateOf = (rig: Rig) =>
    setTimeout(2000).then(() => rig.rate(healthy, 1000, () => inParallel(1000, () => rig.send({ url: healthy.url }))));
  await rateOf(empty);
  await rateOf(full);
  const rounds = await repeated(3, async () => ({ none: await rateOf(empty), many: await rateOf(full) }));
  const [none, many] = [median(rounds.map((round) => round.none)), median(rounds.map((round) => round.many))];
  printTable('Deliveries waiting on timers', [
    ['waiting', 'a second', 'peak MB'],
    [0, none, peakMemoryMb(empty.pid)],
    [PARKED, many, peakMemoryMb(full.pid)],
  ]);
  printTargets(
    target('throughput with / without', many / none, 'at least', 0.8),
    target('peak MB', peakMemoryMb(full.pid), 'at most', 700),
  );
  await Promise.all([empty.stop(), full.stop()]);
}
