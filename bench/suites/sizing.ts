import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import Sqlite from 'better-sqlite3';
import { inTurn, ORDER } from '../../test/support/receiver';
import { until } from '../../test/support/until';
import { childRunning, cpuMs, inParallel } from '../support/measure';
import { printTable } from '../support/report';
import { completionRate, ONE_KB, startRig, startTimingReceiver } from '../support/rig';

const COUNT = 1000;

/** What one delivery costs: the figures that the sizing guide is calculated from. */
export async function sizing(): Promise<void> {
  const rig = await startRig();
  const temporalPid = childRunning(rig.pid, 'start-dev');
  const healthy = await rig.addEndpoint({ url: (await startTimingReceiver(() => ORDER)).url });
  const policy = { backoff: { type: 'table', waitsMs: [100] } };
  const flaky = await rig.addEndpoint({ url: (await startTimingReceiver(inTurn(500, 200))).url, policy });
  const gauges = () => [
    cpuMs(rig.pid),
    cpuMs(temporalPid),
    kilobytes(join(rig.dataDir, 'postrider.db')),
    kilobytes(join(rig.dataDir, 'temporal.db')),
  ];

  async function costOf(name: string, type: string, start: () => Promise<string>) {
    const before = gauges();
    let id = '';
    await completionRate(rig.temporal, type, COUNT, async () => {
      await inParallel(COUNT, async () => {
        id = await start();
      });
      await until(() => rig.temporal.workflow.getHandle(id).result());
    });
    await setTimeout(1000);
    const { historyLength, raw } = await rig.temporal.workflow.getHandle(id).describe();
    const each = gauges().map((after, index) => (after - (before[index] ?? 0)) / COUNT);
    return [name, ...each, historyLength, Number(raw.workflowExecutionInfo?.stateTransitionCount)];
  }
  const send = (endpointId: string) => () =>
    rig.send({ endpointId, eventType: 'paid', reference: `order-${Math.random()}` });
  await costOf('warm-up', 'webhookDelivery', send(healthy));
  printTable('The cost of one delivery of 1 KB through REST', [
    ['', 'Postrider CPU ms', 'Temporal CPU ms', 'log KB', 'Temporal KB', 'events', 'state transitions'],
    await costOf('webhook', 'webhookDelivery', send(healthy)),
    await costOf('webhook that fails once', 'webhookDelivery', send(flaky)),
    await costOf(
      'submission',
      'orderSubmission',
      async () => (await rig.post('/v1/submissions', { endpointId: healthy }, ONE_KB)).id,
    ),
  ]);
  await rig.stop();
}

function kilobytes(file: string): number {
  const database = new Sqlite(file, { readonly: true });
  const pragma = (name: string) => Number(database.pragma(name, { simple: true }));
  const size = ((pragma('page_count') - pragma('freelist_count')) * pragma('page_size')) / 1024;
  database.close();
  return size;
}
