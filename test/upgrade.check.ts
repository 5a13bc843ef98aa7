// Release 0.1.0 leaves work in every state, and the present code finishes it. `npm run check:upgrade` runs this, since
// it needs the git history.
import { writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { beforeAll, describe, expect, inject, test } from 'vitest';
import { inParallel, repeated } from '../bench/support/measure';
import { temporalAt } from '../bench/support/rig';
import { verify } from '../src/http/verify';
import { buildFirstRelease } from './support/first-release';
import { textIn } from './support/history';
import { freePort } from './support/ports';
import { createDatabase } from './support/postgres';
import { CLI, serviceSettings, startDev, startProcess, startService } from './support/processes';
import { ORDER, startReceiver } from './support/receiver';
import { API_KEY, DELIVERIES, ENDPOINTS, restClient } from './support/rest';
import { scratchDirectory } from './support/scratch';
import { startTestTemporal } from './support/temporal';
import { until } from './support/until';

const FAN_OUT = 300;
const SECRET = 'a secret from before';
const env = { POSTRIDER_API_KEY: API_KEY, POSTRIDER_SHUTDOWN_GRACE_SECONDS: '1' };
const every = (ms) => ({ maxAttempts: 100, backoff: { type: 'exponential', initialMs: ms, factor: 1, maxMs: ms } });

/** Each gives a function that starts a release on the same data. */
const DEPLOYMENTS = {
  async "SQLite, in dev's data folder"() {
    const [dataDir, temporalPort] = [scratchDirectory(), await freePort()];
    return { start: (cli) => startDev({ cli, dataDir, temporalPort, env }) };
  },
  async PostgreSQL() {
    const { address, stop } = await startTestTemporal();
    const settings = { ...serviceSettings(address, await createDatabase(inject('postgresUrl'))), ...env };
    return { stop, start: async (cli) => ({ ...(await startService('serve', settings, undefined, cli)), address }) };
  },
};

let release;
beforeAll(() => {
  release = buildFirstRelease();
  writeFileSync(
    join(release, 'own-workflows.js'),
    `exports.order = (request) => require('./dist/workflows/caller').submit(request);`,
  );
}, 900_000);

/** A user's own worker, with 0.1.0's `postrider/workflow` in its bundle. */
function startCaller(address) {
  const script = `const { NativeConnection, Worker } = require('@temporalio/worker');
    NativeConnection.connect({ address: '${address}' })
      .then((connection) => Worker.create({ connection, taskQueue: 'own', workflowsPath: require.resolve('./own-workflows') }))
      .then((worker) => worker.run());`;
  return startProcess(process.execPath, ['-e', script], { cwd: release });
}

describe.each(Object.keys(DEPLOYMENTS))('on %s', (name) => {
  test('the present code finishes all that 0.1.0 left, and serves its SDK', { timeout: 600_000 }, async () => {
    const deployment = await DEPLOYMENTS[name]();
    let server = await deployment.start(join(release, 'dist', 'src', 'cli', 'main.js'));
    let isUpgraded = false;
    const taken = [];
    const receiver = await startReceiver((request) => {
      const answer = isUpgraded ? ORDER : ({ '/held': 'hold', '/ok': ORDER, '/refusing': 422 }[request.path] ?? 500);
      if (answer === ORDER) taken.push(request);
      return answer;
    });
    const oldSdk = await createRequire(join(release, 'package.json'))('postrider/client').connect({
      address: server.address,
    });
    const temporal = await temporalAt(server.address);
    const caller = startCaller(server.address);
    const api = async (...call) => (await server.api(...call)).body;
    const read = (id) => api('GET', `${DELIVERIES}/${id}`);
    const reaches = (id, status) => until(async () => (await read(id)).status === status, 180_000);
    const endpoint = async (path, settings) => {
      const { id } = await api('POST', ENDPOINTS, {
        account: 'shop',
        url: receiver.url + path,
        secret: SECRET,
        ...settings,
      });
      return { endpointId: id, payload: {} };
    };
    const send = async (request) => (await oldSdk.send(request)).id;
    const describeRun = (id) => temporal.workflow.getHandle(id).describe();
    const historyOf = async (id) => textIn(await temporal.workflow.getHandle(id).fetchHistory());

    await inParallel(FAN_OUT, () => endpoint('/ok', { account: 'many' }), 8);
    const [down, refusing, ok] = [await endpoint('/down'), await endpoint('/refusing'), await endpoint('/ok')];
    const { token } = await api('POST', '/v1/accounts/shop/tokens');
    const keyed = { ...ok, idempotencyKey: 'placed before' };
    const placed = await oldSdk.submit(keyed);

    const onTimers = [
      await send({ ...down, policy: every(20_000) }),
      (await oldSdk.submit({ ...down, policy: every(20_000) }, { waitMs: 0 })).id,
    ];
    for (const id of onTimers) await reaches(id, 'failed');
    const openAndFailed = [await send({ ...down, maxAttempts: 1 }), (await oldSdk.submit(refusing)).id];
    const inBulk = await repeated(40, () => send({ ...down, maxAttempts: 1, reference: 'bulk' }));
    for (const id of [...openAndFailed, ...inBulk]) await reaches(id, 'permanently_failed');

    const awaiting = await temporal.workflow.start('order', {
      workflowId: 'awaiting',
      taskQueue: 'own',
      args: [{ ...down, policy: every(10_000) }],
    });
    await until(async () => textIn((await awaiting.describe()).raw.pendingActivities).includes('awaitDelivery'));
    const busy = await endpoint('/held', { maxConcurrency: 1, policy: { ...every(1000), timeoutMs: 120_000 } });
    const onOverflow = await repeated(8, () => send(busy));
    await until(async () =>
      textIn((await describeRun(onOverflow.at(-1))).raw.pendingActivities).includes('postrider-overflow'),
    );
    const limited = await endpoint('/ok', { rateLimit: 0.5 });
    const withTickets = await repeated(20, () => send(limited));
    await until(async () => (await historyOf(withTickets.at(-1))).includes('hasTicket'));

    const { jobId } = await api('POST', `${DELIVERIES}/retry`, { reference: 'bulk', ratePerSecond: 1 });
    await until(async () => (await api('GET', `/v1/jobs/${jobId}`)).retried > 0);
    const event = { account: 'many', eventType: 'paid', body: '"of the event"', idempotencyKey: 'k' };
    const fanOut = await temporal.workflow.start('eventFanOut', {
      workflowId: 'evt_left',
      taskQueue: 'postrider',
      args: [event],
    });
    const ofEvent = () => new Set(taken.filter(({ body }) => body === event.body).map(({ id }) => id));
    await until(() => ofEvent().size > 20);
    expect([(await fanOut.describe()).status.name, (await describeRun(jobId)).status.name]).toEqual([
      'RUNNING',
      'RUNNING',
    ]);
    await server.stop();
    expect(ofEvent().size).toBeLessThan(FAN_OUT);

    isUpgraded = true;
    server = await deployment.start(CLI);
    await until(() => oldSdk.status(placed.id).catch(() => false));
    await temporal.workflow.getHandle(openAndFailed[0]).signal('retry');
    await oldSdk.retry(openAndFailed[1]);
    expect(await until(() => awaiting.result().catch(() => false))).toMatchObject({
      status: 'success',
      result: { orderId: 'A-1' },
    });
    const { deliveries } = await fanOut.result();
    expect(await temporal.workflow.getHandle(jobId).result()).toMatchObject({ status: 'completed', retried: 40 });
    // Those that the job reached before the upgrade failed again then.
    await api('POST', `${DELIVERIES}/retry`, { reference: 'bulk' });
    const left = [
      ...onTimers,
      ...openAndFailed,
      ...inBulk,
      ...onOverflow,
      ...withTickets,
      ...deliveries.map(({ id }) => id),
    ];
    for (const id of left) await reaches(id, 'success');
    expect([deliveries.length, ofEvent().size]).toEqual([FAN_OUT, FAN_OUT]);
    expect(left.filter((id) => !taken.some((request) => request.id === id))).toEqual([]);
    for (const id of inBulk) expect((await read(id)).round).toBeLessThanOrEqual(3);
    expect((await api('GET', `${DELIVERIES}?status=pending,failed,permanently_failed`)).data).toEqual([]);

    expect(await oldSdk.submit(keyed)).toMatchObject({ id: placed.id, status: 'success' });
    expect((await oldSdk.submit(ok)).result.orderId).toBe('A-1');
    const published = await oldSdk.publish({ account: 'shop', eventType: 'paid', payload: {} });
    for (const { id } of published.deliveries) expect((await oldSdk.result(id)).status).toBe('success');
    const later = await send({ ...ok, deliverAt: '2100-01-01T00:00:00Z' });
    await oldSdk.cancel(later);
    expect((await oldSdk.result(later)).status).toBe('cancelled');
    expect((await restClient(server.url, token)('GET', `${DELIVERIES}/${placed.id}`)).status).toBe(200);
    const orders = taken.filter(({ id }) => id.startsWith('sub_')).map(({ id }) => id);
    expect(orders).toEqual([...new Set(orders)]);
    for (const { id, body, headers } of taken)
      expect(verify(body, headers, SECRET, { toleranceMs: 900_000 }).id).toBe(id);

    const erasure = await api('POST', '/v1/erasures', { account: 'many' });
    await temporal.workflow.getHandle(erasure.jobId).result();
    await expect(fanOut.describe()).rejects.toThrow('not found');
    await Promise.all([caller.stop('SIGKILL'), oldSdk.close(), temporal.connection.close(), server.stop()]);
    await deployment.stop?.();
  });
});
