import { execFileSync } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { brotliCompressSync, constants } from 'node:zlib';
import { sql } from 'kysely';
import { describe, expect, inject, test } from 'vitest';
import { AddressGuard } from '../src/http/address-guard';
import { Sender } from '../src/http/sender';
import { openDatabase } from '../src/store/store';
import { createDatabase, query } from './support/postgres';
import { ROOT, serviceSettings, startProcess, startService } from './support/processes';
import { ORDER, respond, startReceiver } from './support/receiver';
import { DELIVERIES, ENDPOINTS, restClient } from './support/rest';
import { scratchDirectory } from './support/scratch';
import { QUICK, startStack, useStack } from './support/stack';
import { startTestTemporal } from './support/temporal';
import { until } from './support/until';

const stack = useStack();
const many = (count, make) => Promise.all(Array.from({ length: count }, (_, n) => make(n)));
const LIMITS = { timeoutMs: 60_000, dialTimeoutMs: 10_000, tlsTimeoutMs: 10_000 };
const tokenFor = async (account) =>
  restClient(stack.url, (await stack.api('POST', `/v1/accounts/${account}/tokens`)).body.token);

test('an order and a webhook carry their priority and their account into Temporal', async () => {
  const { id: endpointId, account } = await stack.createEndpoint({ url: (await startReceiver(() => ORDER)).url });
  const ids = [await stack.submit({ endpointId }), await stack.send({ endpointId })];
  const priorityOf = async (id) => (await stack.history(id))[0].workflowExecutionStartedEventAttributes.priority;
  expect(await Promise.all(ids.map(priorityOf))).toMatchObject([
    { priorityKey: 2, fairnessKey: account },
    { priorityKey: 3, fairnessKey: account },
  ]);
});

test('a send past what can be taken in is refused with Retry-After, and nothing of it is stored', async () => {
  const own = await startStack();
  const { url } = await startReceiver();
  const { intake } = own.worker.admin.services.runs;
  let release;
  const blocked = new Promise((resolve) => {
    release = () => resolve({});
  });
  const flood = many(400, (n) =>
    intake.pace(String(n), { owner: 'flood', isOrder: false, destination: 'unproven' }, () => blocked),
  );
  const refused = await own.api('POST', DELIVERIES, { url, account: 'flood', payload: {} });
  expect([refused.status, refused.body.code, refused.headers.get('retry-after')]).toEqual([503, 'overloaded', '1']);
  const other = own.send({ url, account: 'other' });
  release();
  await Promise.all([flood, own.reaches(await other, 'success')]);
  expect((await own.api('GET', DELIVERIES)).body.data).toHaveLength(1);
  await own.stop();
});

describe.concurrent("an account's tokens", () => {
  test('get 429 past their allowance of tests, which costs no other account and no other kind of call', async () => {
    const { url } = await startReceiver();
    const [flooding, other] = [await stack.createEndpoint({ url }), await stack.createEndpoint({ url })];
    const [api, otherApi] = [await tokenFor(flooding.account), await tokenFor(other.account)];
    const answers = await many(40, () => api('POST', `${ENDPOINTS}/${flooding.id}/test`));
    const refused = answers.find(({ status }) => status === 429);
    expect([refused.body.code, Number(refused.headers.get('retry-after')) > 0]).toEqual(['rate_limited', true]);
    expect((await api('GET', DELIVERIES)).status).toBe(200);
    expect((await otherApi('POST', `${ENDPOINTS}/${other.id}/test`)).status).toBe(202);
    await until(async () => (await api('POST', `${ENDPOINTS}/${flooding.id}/test`)).status === 202);
  });

  test('get 429 for polling without end', async () => {
    const api = await tokenFor(randomUUID());
    await until(async () => (await many(60, () => api('GET', '/v1/me'))).some(({ status }) => status === 429));
  });

  test('run two jobs at once, and another once one has ended', async () => {
    const account = randomUUID();
    const api = await tokenFor(account);
    const own = stack.worker.admin.jobs;
    // Jobs on a queue that nobody polls stay open.
    const idle = new own.constructor({
      ...stack.worker.admin.services,
      runs: new stack.worker.admin.services.runs.constructor(stack.temporal, 'nobody'),
    });
    const starts = await Promise.allSettled(
      Array.from({ length: 6 }, () => idle.retryMatching({ account }, { byToken: true })),
    );
    const running = starts.flatMap(({ value }) => value?.jobId ?? []);
    expect(running).toHaveLength(2);
    expect((await api('POST', `${DELIVERIES}/retry`, {})).status).toBe(429);
    expect((await stack.api('POST', `${DELIVERIES}/retry`, { account })).status).toBe(202);
    await stack.temporal.workflow.getHandle(running[0]).terminate();
    expect((await api('POST', `${DELIVERIES}/retry`, {})).status).toBe(202);
  });
});

test('a record holds only its latest attempts, and the rest come by page', async () => {
  const { url } = await startReceiver(() => ({ status: 500, body: 'x'.repeat(20_000) }));
  const id = await stack.send({ url, policy: { ...QUICK, maxAttempts: 40, backoff: { type: 'table', waitsMs: [0] } } });
  const { attempts, attemptsCursor } = await stack.reaches(id, 'permanently_failed');
  const older = (await stack.api('GET', `${DELIVERIES}/${id}/attempts?cursor=${attemptsCursor}`)).body;
  expect([attempts.length, older.nextCursor]).toEqual([32, null]);
  expect([...older.data.reverse(), ...attempts].map(({ number }) => number)).toEqual(
    Array.from({ length: 40 }, (_, n) => n + 1),
  );
  expect((await stack.cli(['deliveries', 'show', id])).stdout).toContain(`deliveries attempts ${id} --cursor`);
  expect((await stack.cli(['deliveries', 'attempts', id, '--limit', '1'])).stdout).toMatch(/\n1 +40 /);
});

describe('the sender', () => {
  const post = (sender, url) =>
    sender.post({ url, headers: {}, body: Buffer.from('{}'), limits: LIMITS, needsAnswer: false });
  /** Runs this in a process of its own, with `post(url)`, and returns what it prints. */
  async function inProcess(script, limit = '') {
    const prelude = `const { Sender } = require('./dist/src/http/sender'), { AddressGuard } = require('./dist/src/http/address-guard');
      const sender = new Sender({ guard: new AddressGuard(['127.0.0.1']) });
      const post = (url) => sender.post({ url, headers: {}, body: Buffer.from(''), limits: ${JSON.stringify(LIMITS)} });
      (async () => { console.log(JSON.stringify(await (async () => { ${script} })())); process.exit(); })()`;
    const args = ['-c', `${limit} exec "$0" -e "$1"`, process.execPath, prelude];
    return JSON.parse((await startProcess('sh', args, { cwd: ROOT }).exited).stdout);
  }

  test('decodes many answers with a huge Brotli window in bounded memory', async () => {
    const params = { [constants.BROTLI_PARAM_LGWIN]: 24, [constants.BROTLI_PARAM_QUALITY]: 2 };
    const body = brotliCompressSync(Buffer.alloc(2 ** 25), { params });
    const { url } = await startReceiver(() => ({ headers: { 'content-encoding': 'br' }, body }));
    const { sizes, peakMb } =
      await inProcess(`const all = await Promise.all(Array.from({ length: 100 }, () => post('${url}')));
      return { sizes: [...new Set(all.map(({ body }) => body.length))], peakMb: process.resourceUsage().maxRSS / 1024 };`);
    expect(sizes).toEqual([16 * 1024]);
    expect(peakMb).toBeLessThan(400);
  });

  test("takes a lack of descriptors for its own fault, and not the receiver's", async () => {
    const { url } = await startReceiver();
    const script = `await post('http://127.0.0.1:1/');
      try { for (;;) require('fs').openSync('/dev/null'); } catch {}
      return post('${url}');`;
    expect(await inProcess(`process.stdout; ${script}`, 'ulimit -n 100;')).toMatchObject({
      sent: false,
      error: { code: 'interrupted' },
    });
  });

  test('closes idle connections at its limit, and lets a request in flight finish', async () => {
    const sender = new Sender({ guard: new AddressGuard(['127.0.0.1']) }, 5);
    const [slow, ...receivers] = await many(21, (n) => startReceiver(() => (n === 0 ? 'hold' : 200)));
    const held = post(sender, slow.url);
    for (const { url } of receivers) expect((await post(sender, url)).statusCode).toBe(200);
    const open = ({ server }) => new Promise((resolve) => server.getConnections((_, count) => resolve(count)));
    await until(async () => (await Promise.all(receivers.map(open))).filter(Boolean).length < 5);
    respond(slow.requests[0], 200);
    expect((await held).statusCode).toBe(200);
    await sender.close();
  });
});

describe.concurrent('a process', () => {
  test('that is frozen amid its transactions keeps their locks from others for seconds only', async () => {
    const url = await createDatabase(inject('postgresUrl'));
    await query(url, 'create table counter as select 0 as n');
    const [frozen, healthy] = [await openDatabase(url, 3000), await openDatabase(url, 3000)];
    const increment = sql`update counter set n = n + 1 returning n`;
    let thaw;
    const thawed = new Promise((resolve) => {
      thaw = resolve;
    });
    // Each waits for the lock, and would then hold it in its turn.
    const stuck = many(9, () =>
      frozen.sql
        .transaction()
        .execute((transaction) => increment.execute(transaction).finally(() => thawed))
        .catch(() => {}),
    );
    await until(
      async () =>
        (
          await query(
            url,
            "select 1 from pg_stat_activity where datname = current_database() and wait_event_type = 'Lock'",
          )
        ).rowCount > 0,
    );
    expect((await healthy.write((transaction) => increment.execute(transaction))).rows).toEqual([{ n: 1 }]);
    thaw();
    await stuck;
    await Promise.all([frozen.sql.destroy(), healthy.sql.destroy()]);
  });

  test('that finds the schema ahead of it stops by itself, and says why', async () => {
    const databaseUrl = join(scratchDirectory(), 'log.db');
    const worker = await startService(
      'worker',
      serviceSettings(inject('temporalAddress'), databaseUrl, `test-${randomUUID()}`),
    );
    const database = await openDatabase(databaseUrl);
    await sql`update meta set value = '99' where name = 'schema'`.execute(database.sql);
    await database.sql.destroy();
    expect(await worker.exited).toMatchObject({ code: 1, stderr: expect.stringContaining('has schema 99') });
  });

  // prlimit, which stands in for a full disk, is Linux's.
  test.runIf(process.platform === 'linux')(
    'whose disk fills while Temporal is away keeps its outcomes, says so, and sends nothing again',
    async () => {
      const temporal = await startTestTemporal();
      const server = await startService('serve', serviceSettings(temporal.address, join(scratchDirectory(), 'log.db')));
      const receiver = await startReceiver(() => 'hold');
      const request = { url: receiver.url, payload: {}, policy: { timeoutMs: 8000 } };
      const paths = [DELIVERIES, '/v1/submissions?waitMs=0'];
      const ids = await many(4, async (n) => (await server.api('POST', paths[n % 2], request)).body.id);
      await until(() => receiver.requests.length === 4);
      const limitFiles = (size) => execFileSync('prlimit', ['--pid', String(server.pid), `--fsize=${size}:`]);
      limitFiles(1);
      receiver.behaviour = () => ORDER;
      for (const held of receiver.requests) respond(held, ORDER);
      await temporal.kill();
      await server.printed('disk is full');
      expect((await server.api('GET', '/readyz')).body).toMatchObject({
        status: 503,
        detail: expect.stringContaining('disk is full'),
      });
      await setTimeout(2000);
      limitFiles('unlimited');
      // Before Temporal is back, so that only the worker's memory can have supplied them.
      for (const id of ids)
        await until(async () => (await server.api('GET', `${DELIVERIES}/${id}`)).body.status === 'success');
      await temporal.start();
      await until(async () => (await server.api('GET', '/readyz')).status === 200);
      expect(receiver.requests).toHaveLength(4);
      await server.stop('SIGKILL');
      await temporal.stop();
    },
  );
});
