// Records what this version stores, for later versions to be tested against: histories of every workflow type, and a
// SQLite log. Usage: npm run fixtures -- NAME

import { mkdirSync, writeFileSync } from 'node:fs';
import { hostname } from 'node:os';
import { join } from 'node:path';
import { historyToJSON } from '@temporalio/common/proto-utils';
import Sqlite from 'better-sqlite3';
import { temporalAt } from '../../bench/support/rig';
import { runMain } from '../../bench/support/run-main';
import { connect } from '../../src/client';
import { ROOT, serviceSettings, startService } from './processes';
import { inTurn, ORDER, respond, startReceiver } from './receiver';
import { DELIVERIES, ENDPOINTS } from './rest';
import { scratchDirectory } from './scratch';
import { startTestTemporal } from './temporal';
import { until } from './until';

runMain(async () => {
  const [name] = process.argv.slice(2);
  if (!name) throw new Error('Usage: npm run fixtures -- NAME');
  const folder = join(ROOT, 'test', 'fixtures', name);
  // Fails if it is there: what a release stored is never recorded anew.
  mkdirSync(folder);
  const temporal = await startTestTemporal();
  const databaseFile = join(scratchDirectory(), 'log.db');
  const server = await startService('serve', serviceSettings(temporal.address, databaseFile));
  const client = await temporalAt(temporal.address);
  await exercise(server.api, client);

  const counts: Record<string, number> = {};
  for await (const { type, workflowId, runId } of client.workflow.list()) {
    const history = await client.workflow.getHandle(workflowId, runId).fetchHistory();
    counts[type] = (counts[type] ?? 0) + 1;
    const anonymous = (key: string, value: unknown) => (['identity', 'stackTrace'].includes(key) ? undefined : value);
    const json = JSON.stringify({ workflowId, history: JSON.parse(historyToJSON(history)) }, anonymous);
    writeFileSync(
      join(folder, `${type}-${counts[type]}.json`),
      `${json.replaceAll(`${server.pid}@${hostname()}`, 'worker')}\n`,
    );
  }

  const read = async (path: string) => (await server.api('GET', path)).body;
  const deliveries = await Promise.all((await read(DELIVERIES)).data.map(({ id }) => read(`${DELIVERIES}/${id}`)));
  const endpoints = await Promise.all((await read(ENDPOINTS)).data.map(({ id }) => read(`${ENDPOINTS}/${id}`)));
  await server.stop();
  writeFileSync(join(folder, 'log.json'), `${JSON.stringify({ deliveries, endpoints })}\n`);
  new Sqlite(databaseFile).prepare('vacuum into ?').run(join(folder, 'log.db'));
  await temporal.stop();
});

/** Takes every workflow down each of its main paths, and leaves some of them waiting. */
async function exercise(api, temporal) {
  const sdk = await connect({ client: temporal });
  const answers = {
    ok: () => ORDER,
    flaky: inTurn(500, ORDER),
    down: () => 503,
    refusing: () => 422,
    held: () => 'hold',
  };
  const receiver = await startReceiver((request) => answers[request.path.slice(1)](request));
  const to = (path, extras = {}) => ({ url: `${receiver.url}/${path}`, payload: { total: 42 }, ...extras });
  const send = async (request) => (await sdk.send(request)).id;
  const quick = { backoff: { type: 'exponential', initialMs: 100, factor: 1, maxMs: 100 } };
  const slow = { backoff: { type: 'exponential', initialMs: 3_600_000, factor: 1, maxMs: 3_600_000 } };
  const reaches = (id, status) => until(async () => (await sdk.status(id)).status === status);
  const addEndpoint = (id, path, extras) =>
    api('PUT', `${ENDPOINTS}/${id}`, {
      account: id,
      url: `${receiver.url}/${path}`,
      secret: 'stored secret',
      headers: { 'X-Key': 'stored' },
      ...extras,
    });

  await sdk.result(await send(to('ok', { account: 'erased' })));
  await temporal.workflow.getHandle((await api('POST', '/v1/erasures', { account: 'erased' })).body.jobId).result();
  await api('POST', '/v1/keys', { name: 'stored', role: 'viewer' });

  const delivered = await send(to('ok', { notify: { workflowId: 'absent', signal: 'settled' } }));
  await sdk.result(delivered);
  await sdk.retry(delivered);
  await sdk.result(await send(to('flaky', { policy: quick })));
  await sdk.result(await send(to('down', { policy: { maxAttempts: 1, holdFailedMs: 100 } })));
  await sdk.result(await send(to('down', { policy: slow, expiresAt: new Date(Date.now() + 1000).toISOString() })));
  await reaches(await send(to('down', { policy: 'tokencashflow' })), 'failed');

  await sdk.submit(to('flaky', { policy: quick }));
  await sdk.retry((await sdk.submit(to('refusing'))).id);
  const waiting = await sdk.submit(to('down', { policy: slow }), { waitMs: 0 });
  await reaches(waiting.id, 'failed');
  await sdk.cancel(waiting.id);

  await addEndpoint('busy', 'held', { maxConcurrency: 1, rateLimit: 0.5 });
  const [first] = (await sdk.publish({ account: 'busy', eventType: 'paid', payload: {} })).deliveries;
  const held = await until(() => receiver.requests.find(({ id }) => id === first?.id));
  const queued = await send({ endpointId: 'busy', payload: {} });
  await until(async () => (await api('GET', `${DELIVERIES}/${queued}`)).body.waitingFor);
  const called = await send({ endpointId: 'busy', payload: {}, orderingKey: 'k' });
  await sdk.cancel(queued);
  answers.held = () => ORDER;
  respond(held, 200);
  await sdk.result(called);

  const { ids } = await sdk.sendMany([to('ok'), to('flaky', { policy: quick })]);
  for (const id of ids) await reaches(id, 'success');
  await sdk.publishMany([{ account: 'late', eventType: 'paid', payload: {} }]);
  await addEndpoint('late', 'ok');
  await api('POST', `${ENDPOINTS}/late/replay`, { since: new Date(0) });

  await addEndpoint('leaving', 'down', { policy: slow });
  const stranded = await send({ endpointId: 'leaving', payload: {} });
  await reaches(stranded, 'failed');
  await api('PATCH', `${ENDPOINTS}/leaving`, { active: false });
  await sdk.result(stranded);
  await api('POST', `${DELIVERIES}/retry`, { endpointId: 'leaving' });

  await temporal.workflow.execute('logMaintenance', { workflowId: 'maintenance', taskQueue: 'postrider' });
  await Promise.allSettled([sdk.status('unknown'), send(to('ok', { policy: 'unknown' }))]);
  // Long enough for the alert watches to have reviewed.
  await new Promise((resolve) => setTimeout(resolve, 7000));
}
