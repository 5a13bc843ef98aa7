import { randomUUID } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, inject, test } from 'vitest';
import { summaryOf, textIn } from './support/history';
import { createDatabase } from './support/postgres';
import { serviceSettings, startService } from './support/processes';
import { respond, startReceiver } from './support/receiver';
import { DELIVERIES } from './support/rest';
import { scratchDirectory } from './support/scratch';
import { QUICK, startStack, useStack } from './support/stack';
import { until } from './support/until';
import { waitsFor } from './support/waiting';

const BATCH = `${DELIVERIES}/batch`;
const sqlite = useStack();
const postgres = useStack(async () => ({ databaseUrl: await createDatabase(inject('postgresUrl')) }));
const times = (count, make) => Array.from({ length: count }, (_, n) => make(n));
const hasRun = (stack, id) =>
  stack.temporal.workflow
    .getHandle(id)
    .describe()
    .then(Boolean, () => false);
const countOf = async ({ api }, filter) =>
  (await api('POST', `${DELIVERIES}/retry`, { ...filter, dryRun: true })).body.matched;

describe.concurrent.each([
  ['SQLite', sqlite],
  ['PostgreSQL', postgres],
])('a batch on %s', (_engine, stack) => {
  const send = async (deliveries) => (await stack.api('POST', BATCH, { deliveries })).body.ids;

  test('makes first attempts in one workflow, and gives one only to a delivery that fails', async () => {
    const receiver = await startReceiver(({ body, count }) => (body === 'private 7' && count === 1 ? 500 : 200));
    const { id: endpointId } = await stack.createEndpoint({ url: receiver.url, policy: QUICK });
    const ids = await send(times(600, (n) => ({ endpointId, body: `private ${n}` })));
    const { workflowId, body } = await stack.read(ids[599]);
    expect(body).toBe('private 599');
    expect(await stack.temporal.workflow.getHandle(workflowId).result()).toEqual({
      delivered: 599,
      inLine: 0,
      withOwnWorkflow: 1,
    });
    expect((await stack.reaches(ids[7], 'success')).workflowId).toBe(ids[7]);
    expect([await hasRun(stack, ids[7]), await hasRun(stack, ids[8]), receiver.requests.length]).toEqual([
      true,
      false,
      601,
    ]);
    const history = await stack.history(workflowId);
    expect([summaryOf(history[0]), textIn(history).includes('private')]).toEqual(['Batch of 600 webhooks', false]);
    const { data } = (await stack.api('GET', `/v1/webhooks/endpoints/${endpointId}/stats`)).body;
    expect(data.reduce((sum, { successes }) => sum + successes, 0)).toBe(600);
  });

  test('puts the rows of a silent destination in its line, and holds up no other', async () => {
    const [silent, quick] = [await startReceiver(() => 'hold'), await startReceiver()];
    const { id: endpointId } = await stack.createEndpoint({
      url: silent.url,
      maxConcurrency: 2,
      policy: 'simpler-webhook',
    });
    const ids = await send([
      ...times(20, () => ({ endpointId, body: '' })),
      ...times(20, () => ({ url: quick.url, body: '' })),
    ]);
    await stack.reaches(ids[39], 'success');
    await waitsFor(stack, ids[19], 'concurrency');
    expect([silent.requests.length, await hasRun(stack, ids[19])]).toEqual([2, false]);
    expect(await stack.client.status(ids[19])).toMatchObject({ status: 'pending' });
    silent.behaviour = () => 200;
    for (const held of silent.requests) respond(held, 200);
    for (const id of ids) await stack.reaches(id, 'success');
    expect(silent.requests).toHaveLength(20);
  });

  test('stops at a Retry-After, with the rest in line', async () => {
    const receiver = await startReceiver(() => ({ status: 429, headers: { 'retry-after': '600' } }));
    const { id: endpointId } = await stack.createEndpoint({ url: receiver.url, maxConcurrency: 1 });
    const ids = await send(times(30, () => ({ endpointId, body: '' })));
    await waitsFor(stack, ids[29], 'retry_after');
    expect(receiver.requests).toHaveLength(1);
  });
});

describe.concurrent('a batch', () => {
  const stack = sqlite;
  const good = { url: 'http://127.0.0.1:1/', payload: {} };

  test.each([
    [400, 'deliveries.1.url: must be', { ...good, url: 'nowhere' }],
    [400, 'deliveries.1.payload: required', { url: good.url }],
    [400, 'deliveries.1.policy: there is no policy', { ...good, policy: 'none' }],
    [404, 'deliveries.1: There is no endpoint', { endpointId: 'none', payload: {} }],
    [409, 'deliveries.1.idempotencyKey: already used', { ...good, payload: 2, idempotencyKey: 'twice' }],
    [413, 'deliveries.1.body: is 600000 bytes', { url: good.url, body: 'x'.repeat(600_000) }],
  ])('is refused whole with %i and "%s"', async (status, start, bad) => {
    const reference = randomUUID();
    const { body } = await stack.api('POST', BATCH, {
      deliveries: [{ ...good, reference, idempotencyKey: 'twice' }, bad],
    });
    expect([body.status, body.detail.slice(0, start.length)]).toEqual([status, start]);
    expect((await stack.api('GET', `${DELIVERIES}?reference=${reference}`)).body.data).toEqual([]);
  });

  test('may be empty, but not longer than 1,000, and takes no Idempotency-Key', async () => {
    expect((await stack.api('POST', BATCH, { deliveries: [] })).body).toEqual({ ids: [] });
    expect((await stack.api('POST', BATCH, { deliveries: times(1001, () => good) })).body.detail).toBe(
      'deliveries: must be at most 1000 items.',
    );
    expect((await stack.api('POST', BATCH, { deliveries: [good] }, { 'idempotency-key': 'k' })).body.detail).toMatch(
      /each item its own/,
    );
  });

  test('that is terminated has its rows sent by workflows of their own', async () => {
    const receiver = await startReceiver(({ count, body }) => (body === '0' && count === 1 ? 'hold' : 200));
    const { id: endpointId } = await stack.createEndpoint({ url: receiver.url, policy: { ...QUICK, timeoutMs: 6000 } });
    const { ids } = (
      await stack.api('POST', BATCH, { deliveries: times(3, (payload) => ({ endpointId, payload, orderingKey: 'k' })) })
    ).body;
    await until(() => receiver.requests[0]);
    const { workflowId } = await stack.read(ids[2]);
    await stack.temporal.workflow.getHandle(workflowId).terminate();
    await stack.maintain(workflowId);
    await stack.reaches(ids[2], 'success');
    expect(receiver.requests.map(({ body }) => body).join('')).toBe('0012');
  });

  test('loses none when its process is killed', async () => {
    const settings = serviceSettings(
      inject('temporalAddress'),
      join(scratchDirectory(), 'log.db'),
      `test-${randomUUID()}`,
    );
    const first = await startService('serve', settings);
    const receiver = await startReceiver(() => (receiver.requests.length > 300 ? 'hold' : 200));
    const { ids } = (
      await first.api('POST', BATCH, { deliveries: times(1000, () => ({ ...good, url: receiver.url })) })
    ).body;
    await until(() => receiver.requests.length > 300);
    await first.stop('SIGKILL');
    receiver.behaviour = () => 200;
    const second = await startService('serve', settings);
    await until(async () => (await countOf(second, { status: 'success' })) === 1000);
    expect(new Set(receiver.requests.map(({ id }) => id))).toEqual(new Set(ids));
    await second.stop('SIGKILL');
  });
});

describe.concurrent('sendMany', () => {
  const stack = sqlite;

  test('takes a stream of any length and size, and returns the ids in order', async () => {
    const receiver = await startReceiver();
    const bodies = times(1100, (n) => String(n).padEnd(n < 6 ? 500_000 : 5));
    async function* requests() {
      for (const body of bodies) yield { url: receiver.url, body };
    }
    const { ids } = await stack.client.sendMany(requests());
    expect((await stack.client.result(ids[1099])).status).toBe('success');
    await until(() => receiver.requests.length === 1100);
    const arrived = new Map(receiver.requests.map(({ id, body }) => [id, body]));
    expect(ids.map((id) => arrived.get(id))).toEqual(bodies);
  });

  test('sends nothing of an array with a bad item, and of a stream says how many were accepted', async () => {
    const { url } = await startReceiver();
    const account = randomUUID();
    const requests = times(1002, (n) => ({ url: n === 1001 ? 'nowhere' : url, account, body: '' }));
    await expect(stack.client.sendMany(requests)).rejects.toThrow(/^deliveries\.1001\.url: /);
    expect(await countOf(stack, { account, status: 'pending,success' })).toBe(0);
    await expect(stack.client.sendMany(requests.values())).rejects.toThrow(
      /^deliveries\.1001\.url: .* The first 1000 were accepted\.$/,
    );
    await expect(stack.client.sendMany([{ url, body: '', policy: 'none' }])).rejects.toThrow(
      /^deliveries\.0\.policy: /,
    );
  });
});

describe.concurrent('--lines', () => {
  const stack = sqlite;

  test('sends a file as people save it, with exact payloads, and reports bad lines by number', async () => {
    const receiver = await startReceiver();
    const file = join(scratchDirectory(), 'lines.jsonl');
    const lines = [
      '{"payload":{"n":1.0}}',
      '',
      '{"payload":',
      '{"payload":2,"maxAttempts":0}',
      '  {"body":"é"}  ',
      '7',
    ];
    writeFileSync(file, `\ufeff${lines.join('\r\n')}`);
    const { code, stdout } = await stack.cli(['send', '--lines', file, '--url', receiver.url, '--json']);
    expect([code, JSON.parse(stdout)]).toMatchObject([
      1,
      {
        accepted: 2,
        errors: [{ line: 3 }, { line: 4, message: expect.stringMatching(/^maxAttempts: /) }, { line: 6 }],
      },
    ]);
    await until(() => receiver.requests.length === 2);
    expect(receiver.requests.map(({ body }) => body).sort()).toEqual(['{"n":1.0}', 'é']);
  });

  test('publishes from standard input', async () => {
    const receiver = await startReceiver();
    const { account } = await stack.createEndpoint({ url: receiver.url });
    const input = times(1001, (n) => `{"eventType":"paid","payload":${n}}\n`).join('');
    expect((await stack.cli(['publish', '--lines', '-', '--account', account], input)).stdout).toBe(
      '1001 accepted, 0 refused.\n',
    );
    await until(() => receiver.requests.length === 1001);
  });
});

test('one request that timed out does not turn a later burst into workflows', async () => {
  const stack = await startStack();
  const receiver = await startReceiver(({ body }) => (body === 'lost' ? 'hold' : 200));
  const { id: endpointId } = await stack.createEndpoint({ url: receiver.url });
  await stack.client.result(
    await stack.send({ endpointId, body: 'lost', policy: { timeoutMs: 5100, maxAttempts: 1 } }),
  );
  const { ids } = await stack.client.sendMany(Array(50).fill({ endpointId, payload: {} }));
  const { workflowId } = await stack.reaches(ids[0], 'success');
  expect(await stack.temporal.workflow.getHandle(workflowId).result()).toEqual({
    delivered: 50,
    inLine: 0,
    withOwnWorkflow: 0,
  });
  await stack.stop();
});
