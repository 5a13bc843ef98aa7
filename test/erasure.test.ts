import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { sql } from 'kysely';
import { describe, expect, inject, test } from 'vitest';
import { openDatabase } from '../src/store/store';
import { textIn } from './support/history';
import { createDatabase } from './support/postgres';
import { ORDER, respond, startReceiver } from './support/receiver';
import { DELIVERIES, ENDPOINTS } from './support/rest';
import { PATIENT, startStack } from './support/stack';
import { until } from './support/until';
import { busyEndpoint, waitsFor } from './support/waiting';

const TABLES = {
  sqlite: `select name from sqlite_master where type = 'table'`,
  postgres: `select tablename as name from pg_tables where schemaname = 'public'`,
};

/** The tables and the histories that hold this text; and for SQLite the files, with their free space. */
async function placesOf(stack, text) {
  const database = await openDatabase(stack.databaseUrl);
  const rowsOf = async (query) => (await sql.raw(query).execute(database.sql)).rows;
  const places = [];
  for (const { name } of await rowsOf(TABLES[database.engine]))
    if (textIn(await rowsOf(`select * from ${name}`)).includes(text)) places.push(name);
  await database.sql.destroy();
  for await (const { type, workflowId, runId } of stack.temporal.workflow.list({
    query: `TaskQueue = '${stack.taskQueue}'`,
  })) {
    const history = await stack.temporal.workflow
      .getHandle(workflowId, runId)
      .fetchHistory()
      .catch(() => '');
    if (textIn(history).includes(text)) places.push(type);
  }
  return [...new Set(places)].sort();
}

const erase = async (stack, scope) => (await stack.api('POST', '/v1/erasures', scope)).body;
const finished = (stack, jobId) =>
  until(async () => {
    const { body } = await stack.api('GET', `/v1/jobs/${jobId}`);
    return body.status === 'completed' && body;
  }, 100_000);

describe.concurrent.each(['SQLite', 'PostgreSQL'])('an erasure on %s', (engine) => {
  const start = async (options = {}) =>
    startStack({
      ...(engine === 'PostgreSQL' && { databaseUrl: await createDatabase(inject('postgresUrl')) }),
      ...options,
    });

  test('leaves the content in no table, history or later request, wherever its deliveries stood', async () => {
    const stack = await start();
    const alerts = await stack.watchAlerts();
    const answers = {
      '/ok': { body: '{"order_id":"secret-order"}' },
      '/down': { status: 500, body: 'secret-answer' },
      '/held': 'hold',
    };
    const receiver = await startReceiver(({ path, body }) => (body.includes('kept') ? 500 : answers[path]));
    const busy = await busyEndpoint(stack, { account: 'shop', eventTypes: [] });
    await stack.createEndpoint({ account: 'shop', url: `${receiver.url}/ok` });
    const theirs = { account: 'shop', reference: 'secret-customer', payload: 'secret-body' };
    const to = (path, extras) => ({ ...theirs, url: receiver.url + path, ...extras });
    const event = { ...theirs, eventType: 'paid', idempotencyKey: stack.taskQueue };
    const held = to('/held', { policy: { timeoutMs: 100_000 } });
    const order = to('/ok', { idempotencyKey: 'order' });

    const resent = await stack.send(to('/ok', { headers: { 'X-Name': 'secret-header' } }));
    await stack.client.result(resent);
    await stack.client.retry(resent);
    await stack.reaches(resent, 'success', 2);
    await stack.client.submit(order);
    await stack.client.result(await stack.send(to('/down', { maxAttempts: 1 })));
    await stack.api('POST', `${DELIVERIES}/retry`, { reference: theirs.reference, status: 'cancelled' });
    const head = await stack.send(to('/down', { policy: PATIENT, orderingKey: 'k' }));
    const next = await stack.send(
      to('/down', { orderingKey: 'k', reference: 'kept', payload: 'kept-body', maxAttempts: 1 }),
    );
    await stack.client.publish(event);
    await stack.client.publishMany([{ ...event, idempotencyKey: 'in a batch' }]);
    const inLine = { ...theirs, endpointId: busy.endpointId };
    await waitsFor(stack, await stack.send(inLine), 'concurrency');
    const { ids } = await stack.client.sendMany([to('/ok'), held, inLine, inLine]);
    const inFlight = stack.client.submit(held);
    await Promise.all([stack.reaches(head, 'failed'), stack.reaches(ids[0], 'success'), stack.client.status(ids[0])]);
    await until(() => receiver.requests.filter(({ path }) => path === '/held').length === 2);
    await until(() => alerts('submission.settled').length > 0 && receiver.requests.length === 10);
    expect(await placesOf(stack, 'secret-')).toEqual(
      expect.arrayContaining([
        'attempts',
        'batchIntake',
        'bulkRetry',
        'deliveryLookup',
        'eventFanOut',
        'events',
        'requests',
      ]),
    );

    const { jobId, matched } = await erase(stack, { account: 'shop', reference: theirs.reference });
    busy.release();
    for (const request of receiver.requests.filter(({ path }) => path === '/held')) respond(request, answers['/ok']);
    expect(await inFlight).toMatchObject({ status: 'success' });
    expect((await stack.api('DELETE', `/v1/jobs/${jobId}`)).status).toBe(409);
    expect(await finished(stack, jobId)).toMatchObject({ type: 'erasure', matched: 12, retried: 12 });
    expect(matched).toBe(12);

    expect(await placesOf(stack, 'secret-')).toEqual([]);
    if (engine === 'SQLite') {
      const folder = dirname(stack.databaseUrl);
      expect(readdirSync(folder).filter((file) => readFileSync(join(folder, file)).includes('secret-'))).toEqual([]);
    }
    expect(await stack.reaches(next, 'permanently_failed')).toMatchObject({ body: '"kept-body"' });
    expect((await stack.api('GET', `${DELIVERIES}/${head}`)).status).toBe(404);
    await expect(stack.client.retry(head)).rejects.toMatchObject({ code: 'not_found' });

    expect((await stack.api('POST', '/v1/submissions', order)).body).toMatchObject({ status: 410, code: 'erased' });
    await expect(stack.client.submit(order)).rejects.toMatchObject({ code: 'erased' });
    await expect(stack.client.publish(event)).rejects.toMatchObject({ code: 'erased' });
    expect((await stack.api('POST', '/v1/events/batch', { events: [event] })).status).toBe(202);
    // Those repeats have put the content into Temporal again.
    await until(async () => (await stack.maintain()) ?? (await placesOf(stack, 'secret-')).length === 0, 100_000);
    expect([receiver.requests.length, busy.receiver.requests.length]).toEqual([11, 1]);

    expect((await stack.client.result(await stack.send(to('/ok')))).status).toBe('success');
    await stack.stop();
  });

  test('of a whole account takes its endpoints, tokens and alerts, and reaches what no worker had admitted', async () => {
    const before = await start();
    const alerts = await before.watchAlerts();
    const receiver = await startReceiver(({ path }) => (path === '/kept' ? 200 : 500));
    const { id: endpointId } = await before.createEndpoint({
      account: 'leaving',
      url: `${receiver.url}/secret-path`,
      maxAttempts: 1,
    });
    const kept = await before.send({ account: 'staying', url: `${receiver.url}/kept` });
    const { token } = (await before.api('POST', '/v1/accounts/leaving/tokens')).body;
    await before.client.result(await before.send({ endpointId }));
    await until(() => alerts('delivery.permanently_failed').length);
    await before.stopWorker();
    const unadmitted = await before.client.send({ endpointId, payload: 'secret-body' });
    const { jobId } = await erase(before, { account: 'leaving' });
    await before.temporal.workflow.getHandle(jobId).terminate();

    const stack = await startStack({ databaseUrl: before.databaseUrl, taskQueue: before.taskQueue });
    await expect(stack.temporal.workflow.getHandle(unadmitted.id).result()).rejects.toMatchObject({
      cause: { type: 'erased' },
    });
    await stack.maintain();
    await finished(stack, jobId);
    expect(await placesOf(stack, 'secret-')).toEqual([]);
    expect(receiver.requests).toHaveLength(2);
    expect((await stack.api('GET', `${ENDPOINTS}/${endpointId}`)).status).toBe(404);
    expect((await stack.api('GET', DELIVERIES, undefined, { authorization: `Bearer ${token}` })).status).toBe(401);
    expect((await stack.read(kept)).status).toBe('success');
    expect((await stack.history(kept)).length).toBeGreaterThan(0);
    await Promise.all([stack.stop(), before.stop()]);
  });
});

test.concurrent('whoever waits for an order that is erased learns that it was cancelled', async () => {
  const stack = await startStack();
  const receiver = await startReceiver(() => ORDER);
  const id = await stack.submit({ url: receiver.url, account: 'shop', deliverAt: '2100-01-01T00:00:00Z' });
  const result = stack.client.result(id);
  await until(() => stack.store.log.find(id));
  expect((await stack.cli(['erase', '--account', 'shop', '--dry-run'])).stdout).toBe('1 would be erased.\n');
  expect((await stack.cli(['erase', '--account', 'shop'])).stdout).toMatch(/completed: 1 of 1 erased/);
  expect(await result).toMatchObject({ status: 'cancelled', mayHaveArrived: false });
  expect(receiver.requests).toEqual([]);
  await stack.stop();
});
