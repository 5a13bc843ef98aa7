import { setTimeout } from 'node:timers/promises';
import { connect } from '../../src/client';
import { ORDER } from '../../test/support/receiver';
import { DELIVERIES } from '../../test/support/rest';
import { until } from '../../test/support/until';
import { costOf } from '../support/cost';
import { repeated } from '../support/measure';
import { printTable } from '../support/report';
import { ONE_KB, startRig, startTimingReceiver } from '../support/rig';

const quick = { backoff: { type: 'exponential', initialMs: 100, factor: 1, maxMs: 100 }, jitter: 0 } as const;

/** Billable actions for each way of sending and each outcome, from the histories of all the runs that it started. */
export async function cost(): Promise<void> {
  const rig = await startRig();
  const client = await connect({ client: rig.temporal });
  const failuresOf = (body: string): number => JSON.parse(body).failures ?? 0;
  const receiver = await startTimingReceiver(({ body, count }) => (count <= failuresOf(body) ? 500 : ORDER));
  const endpointId = await rig.addEndpoint({ url: receiver.url, policy: quick });
  const limited = await rig.addEndpoint({ account: 'limited', url: receiver.url, rateLimit: 2 });
  await repeated(3, () => rig.addEndpoint({ account: 'three', url: receiver.url }));
  const failing = (failures: number) => ({ endpointId, payload: { failures }, policy: quick });
  const send = async (request: Parameters<typeof client.send>[0]) => (await client.send(request)).id;
  const thousand = <T>(item: T): T[] => Array(1000).fill(item);
  const event = { account: 'bench', eventType: 'paid', body: ONE_KB };

  const ways: Record<string, () => Promise<unknown>> = {
    'a webhook, delivered at once': () => send(failing(0)),
    '… at its second attempt': () => send(failing(1)),
    '… at its third': () => send(failing(2)),
    '… failed for good after 10': () => send(failing(10)),
    '… and then re-driven': async () => client.retry((await client.result(await send(failing(10)))).id),
    '… with a later deliverAt': () => send({ ...failing(0), deliverAt: new Date(Date.now() + 500).toISOString() }),
    '… cancelled before it': async () =>
      client.cancel(
        await rig.send({ endpointId, deliverAt: '2100-01-01T00:00:00Z' }).then((id) => setTimeout(500, id)),
      ),
    '10 webhooks under a rate limit': () => repeated(10, () => rig.send({ endpointId: limited })),
    'an order, placed at once': () => client.submit(failing(0)),
    '… at its second attempt ': () => client.submit(failing(1)),
    '… failed for good after 4': () => client.submit(failing(4)),
    'an event to 1 endpoint, by REST': () => rig.post('/v1/events', event),
    '… by the SDK': () => client.publish(event),
    'an event to 3 endpoints': () => client.publish({ ...event, account: 'three' }),
    'a batch of 1,000, by REST': () => rig.post(`${DELIVERIES}/batch`, { deliveries: thousand(failing(0)) }),
    '… by the SDK ': () => client.sendMany(thousand(failing(0))),
    '… of which 10 fail once': () =>
      rig.post(`${DELIVERIES}/batch`, { deliveries: thousand(0).map((_, n) => failing(n < 10 ? 1 : 0)) }),
  };
  const runsSince = async (since: string, types: string): Promise<{ workflowId: string; runId: string }[]> => {
    const runs = [];
    for await (const run of rig.temporal.workflow.list({ query: `StartTime >= '${since}' AND WorkflowType ${types}` }))
      runs.push(run);
    return runs;
  };
  const actionsOf = async (runs: { workflowId: string; runId: string }[]): Promise<number> =>
    (await Promise.all(runs.map((run) => costOf(rig.temporal, run.workflowId, run.runId)))).reduce(
      (sum, { actions }) => sum + actions,
      0,
    );

  const rows = [];
  for (const [name, way] of Object.entries(ways)) {
    const since = new Date().toISOString();
    await way();
    await setTimeout(500);
    await until(async () => (await rig.api('GET', `${DELIVERIES}?status=pending,failed`)).body.data.length === 0);
    await setTimeout(1000);
    const runs = await runsSince(since, "NOT IN ('logMaintenance', 'alertWatch')");
    rows.push([name, runs.length, await actionsOf(runs)]);
  }
  const since = new Date().toISOString();
  await rig.temporal.workflow.execute('logMaintenance', { workflowId: 'measured', taskQueue: 'postrider' });
  await setTimeout(1000);
  rows.push(['a pass of maintenance', 1, await actionsOf((await runsSince(since, "= 'logMaintenance'")).slice(0, 1))]);
  rows.push([
    "a destination's alert watch",
    1,
    await actionsOf(await runsSince(new Date(0).toISOString(), "= 'alertWatch'")),
  ]);
  printTable('Billable actions', [['', 'workflows', 'actions'], ...rows]);
  await rig.stop();
}
