import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { runCli, serviceSettings, startService } from '../../test/support/processes';
import { startReceiver } from '../../test/support/receiver';
import { API_KEY, DELIVERIES, ENDPOINTS } from '../../test/support/rest';
import { scratchDirectory } from '../../test/support/scratch';
import { startTestTemporal } from '../../test/support/temporal';
import { until } from '../../test/support/until';
import { inParallel, timed } from '../support/measure';
import { printTable, printTargets, target } from '../support/report';
import { LONG_WAIT_MS, lightClient, ONE_KB, startTimingReceiver, untilReceived } from '../support/rig';

const FAILURES = 10_000;
const RETRIED = 5000;

/** A platform's large operations: moving in, fanning out, a partner's outage, and the recovery across a crash. */
export async function recovery(): Promise<void> {
  const temporal = await startTestTemporal();
  const settings = serviceSettings(temporal.address, join(scratchDirectory(), 'log.db'));
  let server = await startService('serve', settings);
  const client = lightClient(server.url);
  let isUp = true;
  const receiver = await startTimingReceiver(() => (isUp ? 200 : 503));
  const operator = await startReceiver();
  const seconds: [string, number][] = [];
  const time = async (name: string, work: () => Promise<unknown>) =>
    void seconds.push([name, (await timed(work)) / 1000]);

  const lines = Array.from({ length: 3000 }, (_, n) =>
    JSON.stringify({ id: `ep${n}`, account: n < 500 ? 'large' : `shop${n}`, url: `${receiver.url}/${n}` }),
  );
  const importAll = () =>
    runCli(['endpoints', 'import', '-'], {
      input: lines.join('\n'),
      env: { POSTRIDER_URL: server.url, POSTRIDER_API_KEY: API_KEY },
    });
  await time('import 3,000 endpoints', importAll);
  await time('import them again', importAll);
  let endpoints = 0;
  for (let cursor: string | null = ''; cursor !== null; ) {
    const { body } = await server.api('GET', `${ENDPOINTS}?limit=250${cursor && `&cursor=${cursor}`}`);
    endpoints += body.data.length;
    cursor = body.nextCursor;
  }
  await time('an event to 500 endpoints', () =>
    untilReceived(receiver, 500, () => client.post('/v1/events', { account: 'large', eventType: 'paid' }, ONE_KB)),
  );
  const reached = receiver.arrivals.size;

  await client.addEndpoint({ account: '_operator', url: operator.url });
  isUp = false;
  const fail = (index: number) =>
    client.send({ endpointId: 'ep0', maxAttempts: 1, eventType: index < RETRIED ? 'retried' : 'left' });
  await time('10,000 permanent failures', () => untilReceived(receiver, FAILURES, () => inParallel(FAILURES, fail)));
  await setTimeout(7000);
  const alerts = operator.requests.length;

  isUp = true;
  receiver.arrivals.clear();
  const filter = { endpointId: 'ep0', eventType: 'retried' };
  await time('a bulk retry of 5,000, with a kill -9 halfway', async () => {
    const { jobId } = (await server.api('POST', `${DELIVERIES}/retry`, { ...filter, ratePerSecond: 1000 })).body;
    await until(() => receiver.arrivals.size >= RETRIED / 2, LONG_WAIT_MS);
    await server.stop('SIGKILL');
    server = await startService('serve', settings, server.port);
    await until(() => receiver.arrivals.size >= RETRIED, LONG_WAIT_MS);
    await until(async () => (await server.api('GET', `/v1/jobs/${jobId}`)).body.status === 'completed', LONG_WAIT_MS);
  });
  const delivered = async () =>
    (await server.api('POST', `${DELIVERIES}/retry`, { ...filter, status: 'success', dryRun: true })).body.matched;
  await until(async () => (await delivered()) === RETRIED).catch(() => {});

  printTable('Large operations', [['', 'seconds'], ...seconds]);
  printTargets(
    target('endpoints more or fewer than 3,000 after two imports', Math.abs(endpoints - 3000), 'at most', 0),
    target('endpoints that the event reached', reached, 'at least', 500),
    target('alerts for 10,000 failures', alerts, 'at most', 5),
    target('delivered by the bulk retry', await delivered(), 'at least', RETRIED),
  );
  await server.stop();
  await temporal.stop();
}
