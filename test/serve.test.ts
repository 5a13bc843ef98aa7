import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { describe, expect, inject, test } from 'vitest';
import { makeCertificate } from './support/certificate';
import { freePort } from './support/ports';
import { createDatabase, startPostgres } from './support/postgres';
import { runCli, serviceSettings, startService } from './support/processes';
import { inTurn, ORDER, respond, startReceiver } from './support/receiver';
import { DELIVERIES, ENDPOINTS } from './support/rest';
import { scratchDirectory } from './support/scratch';
import { startTestTemporal } from './support/temporal';
import { until } from './support/until';

const sqlite = () => `sqlite:${join(scratchDirectory(), 'log.db')}`;
const settingsWith = (databaseUrl = sqlite()) =>
  serviceSettings(inject('temporalAddress'), databaseUrl, `serve-${randomUUID()}`);
const send = async ({ api }, request) => (await api('POST', DELIVERIES, { payload: {}, ...request })).body.id;
const submit = async ({ api }, request) =>
  (await api('POST', '/v1/submissions?waitMs=0', { payload: {}, ...request })).body.id;
const reaches = ({ api }, id, status) =>
  until(async () => {
    const { body } = await api('GET', `${DELIVERIES}/${id}`);
    return body.status === status && body;
  });

describe.concurrent('serve', () => {
  test('runs twice on one PostgreSQL and one Temporal, and every delivery arrives once, over HTTPS', async () => {
    const certificate = makeCertificate();
    const settings = {
      ...settingsWith(await createDatabase(inject('postgresUrl'))),
      NODE_EXTRA_CA_CERTS: certificate.file,
    };
    const servers = await Promise.all([startService('serve', settings), startService('serve', settings)]);
    const receiver = await startReceiver(() => ORDER, certificate);
    const { id: endpointId } = (await servers[0].api('POST', ENDPOINTS, { account: 'a', url: receiver.url })).body;

    // Each is handed to both, under one key.
    const ids = [];
    for (let n = 0; n < 60; n++) {
      const request = { endpointId, idempotencyKey: `key-${n}` };
      const [first, second] = await Promise.all(servers.map((server) => (n % 3 ? send : submit)(server, request)));
      expect(second).toBe(first);
      ids.push(first);
    }
    for (const [n, id] of ids.entries()) await reaches(servers[n % 2], id, 'success');
    expect(receiver.requests.map(({ id }) => id).sort()).toEqual(ids.sort());

    const ends = await Promise.all(servers.map((server) => server.stop()));
    expect(ends.map(({ code }) => code)).toEqual([0, 0]);
    const lines = ends.flatMap(({ stdout }) =>
      stdout
        .trim()
        .split('\n')
        .map((line) => JSON.parse(line)),
    );
    expect(lines.filter(({ msg, statusCode }) => msg === 'attempt' && statusCode === 200)).toHaveLength(60);
  });

  test('on SIGTERM takes no more work, lets requests in flight finish, and exits with 0', async () => {
    const settings = settingsWith();
    const server = await startService('serve', settings);
    const receiver = await startReceiver(() => 'hold');
    const { id: endpointId } = (
      await server.api('POST', ENDPOINTS, { account: 'a', url: receiver.url, maxConcurrency: 2 })
    ).body;
    const order = server.api('POST', '/v1/submissions', { endpointId, payload: {} });
    const ids = [await send(server, { endpointId })];
    await until(() => receiver.requests.length === 2);
    ids.push(await send(server, { endpointId }));

    const exited = server.stop();
    expect((await order).status).toBe(202);
    ids.push((await order).body.id);
    await expect(until(() => server.api('GET', '/healthz').then(() => false))).rejects.toThrow('fetch failed');
    receiver.behaviour = () => ORDER;
    for (const request of receiver.requests) respond(request, ORDER);
    expect((await exited).code).toBe(0);
    expect(receiver.requests).toHaveLength(2);

    const next = await startService('serve', settings);
    for (const id of ids) expect((await reaches(next, id, 'success')).attempts).toHaveLength(1);
    expect(receiver.requests).toHaveLength(3);
    await next.stop();
  });

  test.each(['SIGKILL', 'SIGTERM'])(
    'when %s cuts requests short, a webhook keeps its attempt and an order may have arrived',
    async (signal) => {
      const settings = { ...settingsWith(), POSTRIDER_SHUTDOWN_GRACE_SECONDS: '1' };
      const server = await startService('serve', settings);
      const receiver = await startReceiver(inTurn('hold', ORDER));
      const { url } = receiver;
      // A lost request is given up once its time limit has passed.
      const policy = { timeoutMs: 15_000 };
      const [webhook, order, lastTry] = [
        await send(server, { url, maxAttempts: 1 }),
        await submit(server, { url, policy }),
        await submit(server, { url, policy, maxAttempts: 1 }),
      ];
      await until(() => receiver.requests.length === 3);
      expect((await server.stop(signal)).code).toBe(signal === 'SIGTERM' ? 0 : null);

      const next = await startService('serve', settings);
      const lost = { error: { code: 'interrupted' }, mayHaveArrived: true };
      expect((await reaches(next, webhook, 'success')).attempts).toMatchObject([{ number: 1, statusCode: 200 }]);
      expect((await reaches(next, order, 'success')).attempts).toMatchObject([lost, { number: 2, statusCode: 200 }]);
      expect(await reaches(next, lastTry, 'permanently_failed')).toMatchObject({
        reason: 'exhausted',
        mayHaveArrived: true,
        attempts: [lost],
      });
      await next.stop();
    },
  );

  test('in an outage of the database uses up no attempt, sends nothing twice, and says that it is not ready', async () => {
    const postgres = await startPostgres();
    const server = await startService('serve', settingsWith(postgres.url));
    const receiver = await startReceiver(({ path, count }) =>
      path === '/held' ? 'hold' : path === '/again' && count === 1 ? 500 : ORDER,
    );
    const [held, again] = [`${receiver.url}/held`, `${receiver.url}/again`];
    const backoff = { type: 'exponential', initialMs: 2000, factor: 1, maxMs: 2000 };
    const retried = [
      await send(server, { url: again, policy: { backoff }, maxAttempts: 2 }),
      await submit(server, { url: again, policy: { backoff }, maxAttempts: 2 }),
    ];
    const once = [
      await send(server, { url: held, maxAttempts: 1 }),
      await submit(server, { url: held, maxAttempts: 1 }),
    ];
    await until(() => receiver.requests.length >= 4);

    await postgres.stop();
    for (const request of receiver.requests.filter(({ path }) => path === '/held')) respond(request, ORDER);
    once.push(
      await send(server, { url: receiver.url, maxAttempts: 1 }),
      await submit(server, { url: receiver.url, maxAttempts: 1 }),
    );
    for (const path of ['/readyz', DELIVERIES])
      expect(await server.api('GET', path)).toMatchObject({ status: 503, body: { code: 'database_unavailable' } });
    await setTimeout(5000);
    await postgres.start();

    for (const id of once) expect((await reaches(server, id, 'success')).attempts).toMatchObject([{ statusCode: 200 }]);
    for (const id of retried)
      expect((await reaches(server, id, 'success')).attempts).toMatchObject([{ statusCode: 500 }, { statusCode: 200 }]);
    expect(receiver.requests).toHaveLength(8);
    expect((await server.api('GET', '/readyz')).status).toBe(200);
    await server.stop();
    await postgres.remove();
  });

  test('without Temporal refuses a send with a clear code, and the send can be repeated with its key', async () => {
    const temporal = await startTestTemporal();
    const server = await startService('serve', serviceSettings(temporal.address, sqlite()));
    const receiver = await startReceiver();
    const request = { url: receiver.url, payload: {}, idempotencyKey: 'k' };
    await temporal.kill();
    for (const answer of await Promise.all([server.api('POST', DELIVERIES, request), server.api('GET', '/readyz')])) {
      expect(answer).toMatchObject({ status: 503, body: { code: 'temporal_unavailable' } });
    }
    await temporal.start();
    const id = await until(() => send(server, request));
    await reaches(server, id, 'success');
    expect(await send(server, request)).toBe(id);
    expect(receiver.requests).toHaveLength(1);
    await server.stop();
    await temporal.stop();
  });

  test('allows only public addresses unless told otherwise, and a worker alone has probes and no API', async () => {
    const settings = { ...settingsWith(), POSTRIDER_ALLOW_NETWORKS: '' };
    const [server, worker] = await Promise.all([
      startService('serve', settings),
      startService('worker', { ...settings, POSTRIDER_API_KEY: '' }),
    ]);
    const id = await send(server, { url: (await startReceiver()).url });
    expect((await reaches(server, id, 'permanently_failed')).reason).toBe('blocked_destination');
    const statuses = await Promise.all(
      ['/readyz', '/metrics', DELIVERIES].map(async (path) => (await worker.api('GET', path)).status),
    );
    expect(statuses).toEqual([200, 200, 404]);
    await Promise.all([server.stop(), worker.stop()]);
  });
});

describe('serve refuses to start, in one line', () => {
  test.each([
    ['POSTRIDER_API_KEY: required', async () => ({ POSTRIDER_API_KEY: ' \r' })],
    ['POSTRIDER_ENCRYPTION_KEY: required', async () => ({ POSTRIDER_ENCRYPTION_KEY: undefined })],
    ['POSTRIDER_SIGNING_SECRET: required', async () => ({ POSTRIDER_SIGNING_SECRET: undefined })],
    ['POSTRIDER_ALLOW_NETWORKS: "lan" is not a network', async () => ({ POSTRIDER_ALLOW_NETWORKS: 'lan' })],
    [
      'The database cannot be opened',
      async () => ({ POSTRIDER_DATABASE_URL: `postgres://me:hunter2@127.0.0.1:${await freePort()}/x` }),
    ],
    ['Temporal cannot be reached at 127.0.0.1', async () => ({ TEMPORAL_ADDRESS: `127.0.0.1:${await freePort()}` })],
    ['namespace elsewhere', async () => ({ TEMPORAL_NAMESPACE: 'elsewhere' })],
  ])('with "%s"', async (words, changes) => {
    const { code, stderr } = await runCli(['serve', '--port', String(await freePort())], {
      env: { ...settingsWith(), ...(await changes()) },
    });
    expect({ code, lines: stderr.trim().split('\n') }).toEqual({ code: 1, lines: [expect.stringContaining(words)] });
    expect(stderr).not.toContain('hunter2');
  });
});
