import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { NativeConnection, Worker } from '@temporalio/worker';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { connect } from '../src/client';
import { timersIn } from './support/history';
import { freePort } from './support/ports';
import { ROOT, startProcess } from './support/processes';
import { inTurn, ORDER, startReceiver } from './support/receiver';
import { startStack, useStack } from './support/stack';
import { until } from './support/until';

const stack = useStack();

describe.concurrent("from the caller's own workflows", () => {
  const taskQueue = randomUUID();
  const start = (type, ...args) => stack.temporal.workflow.start(type, { workflowId: randomUUID(), taskQueue, args });
  const call = async (method, request, options = {}) =>
    (await start('call', method, request, { taskQueue: stack.taskQueue, ...options })).result();
  let stop;
  beforeAll(async () => {
    const connection = await NativeConnection.connect({ address: stack.address });
    const worker = await Worker.create({
      connection,
      taskQueue,
      workflowsPath: join(__dirname, 'support', 'caller-workflows.ts'),
    });
    const running = worker.run().then(() => connection.close());
    stop = () => worker.shutdown() ?? running;
  });
  afterAll(() => stop());

  test('a webhook outlives the workflow that sent it', async () => {
    const receiver = await startReceiver();
    const { id } = await call('send', { url: receiver.url, payload: { é: 1 }, policy: { initialDelayMs: 3_600_000 } });
    await stack.client.retry(id);
    expect(await stack.reaches(id, 'success')).toMatchObject({ body: '{"é":1}' });
  });

  test('submit returns the order, a permanent failure, or after waitMs the state so far', async () => {
    const { url } = await startReceiver(({ path }) => ({ '/ok': ORDER, '/no': 422, '/slow': 'hold' })[path]);
    expect((await call('submit', { url: `${url}/ok`, payload: {} })).result.orderId).toBe('A-1');
    expect((await call('submit', { url: `${url}/no`, payload: {} })).reason).toBe('rejected');
    expect((await call('submit', { url: `${url}/slow`, payload: {} }, { waitMs: 200 })).status).toBe('pending');
  });

  test('status, retry, result and cancel follow and steer an order', async () => {
    const receiver = await startReceiver(inTurn(422, 422, ORDER));
    const { id } = await call('submit', { url: receiver.url, payload: {} });
    expect(await call('retry', id, { ifStatus: ['failed'] })).toEqual({ accepted: false });
    expect(await call('retry', id)).toEqual({ accepted: true });
    expect(await call('result', id)).toMatchObject({ status: 'permanently_failed', round: 2 });
    await call('cancel', id);
    expect((await call('result', id)).round).toBe(2);
    await until(async () => (await call('status', id)).status === 'cancelled');
    await expect(call('retry', id)).rejects.toMatchObject({ cause: { type: 'invalid_state' } });
    await expect(call('status', 'nobody')).rejects.toMatchObject({ cause: { type: 'not_found' } });
  });

  test('a caller that awaits an order holds no activity, and is woken when it settles or is terminated', async () => {
    const { url } = await startReceiver(() => ORDER);
    const deliverAt = new Date(Date.now() + 3_600_000).toISOString();
    const ids = [await stack.submit({ url, deliverAt }), await stack.submit({ url, deliverAt })];
    const callers = await Promise.all(ids.map((id) => start('call', 'result', id, { taskQueue: stack.taskQueue })));
    for (const caller of callers) {
      await until(async () => timersIn(await stack.history(caller.workflowId)).length > 0);
      expect((await caller.describe()).raw.pendingActivities).toEqual([]);
    }
    await stack.client.retry(ids[0]);
    await stack.temporal.workflow.getHandle(ids[1]).terminate();
    await stack.maintain(ids[1]);
    expect(await Promise.all(callers.map((caller) => caller.result()))).toMatchObject([
      { status: 'success' },
      { reason: 'terminated' },
    ]);
  });

  test('an ordered webhook has its place when send returns', async () => {
    const deliverAt = new Date(Date.now() + 3_600_000).toISOString();
    const request = { url: (await startReceiver()).url, payload: {}, orderingKey: 'k', deliverAt };
    const stageOfNext = async () => stack.store.lines.stageOf((await call('send', request)).id);
    expect([await stageOfNext(), await stageOfNext()]).toEqual(['head', 'behind']);
  });

  test('publish fans out, once for its key', async () => {
    const receiver = await startReceiver();
    const { id: endpointId, account } = await stack.createEndpoint({ url: receiver.url });
    const event = { account, eventType: 'paid', payload: {}, idempotencyKey: 'k' };
    const published = await call('publish', event);
    expect(published.deliveries).toMatchObject([{ endpointId }]);
    expect(await stack.client.publish(event)).toEqual(published);
  });

  test.each([
    ['invalid_request', 'url: must be', { url: 'nowhere', payload: {} }],
    ['payload_too_large', 'body: is 600000 bytes', { url: 'http://127.0.0.1:1/', body: 'x'.repeat(600_000) }],
  ])('bad input fails with %s', async (type, words, request) => {
    await expect(call('send', request)).rejects.toMatchObject({
      cause: { type, message: expect.stringContaining(words) },
    });
  });

  test('notify signals each time that the delivery settles', async () => {
    const receiver = await startReceiver(inTurn(500, 200));
    const caller = await start(
      'listen',
      { url: receiver.url, payload: {}, maxAttempts: 1 },
      { taskQueue: stack.taskQueue },
    );
    const { id } = await until(() => receiver.requests[0]);
    await stack.client.result(id);
    await stack.client.retry(id);
    expect(await caller.result()).toEqual(['permanently_failed', 'success']);
  });
});

describe.concurrent('the SDK', () => {
  test('loads no worker or database code', async () => {
    const script = "require('postrider/client'); console.log(Object.keys(require.cache).join('\\n'))";
    const { stdout } = await startProcess(process.execPath, ['-e', script], { cwd: ROOT }).exited;
    expect(stdout).toContain('@temporalio/client');
    expect(stdout).not.toMatch(/@temporalio\/(worker|core-bridge|workflow)\/|sqlite|kysely|fastify|undici/);
  });

  test('says that Temporal is not there', async () => {
    await expect(connect({ address: `127.0.0.1:${await freePort()}` })).rejects.toMatchObject({
      code: 'temporal_unavailable',
    });
  });
});

describe.concurrent('the search attributes', () => {
  async function deliverIn(namespace, prepare) {
    const { workflowService, connection } = stack.temporal;
    await workflowService.registerNamespace({ namespace, workflowExecutionRetentionPeriod: { seconds: 86_400 } });
    await until(() => workflowService.countWorkflowExecutions({ namespace }).catch(() => false));
    await prepare?.(connection.operatorService);
    const own = await startStack({ namespace });
    const { id } = await own.client.send({ url: (await startReceiver()).url, payload: {} });
    expect((await own.client.result(id)).status).toBe('success');
    const { searchAttributes } = await own.temporal.workflow.getHandle(id).describe();
    await own.stop();
    return { status: searchAttributes.DeliveryStatus, log: own.logLines.join('') };
  }

  test('are registered by the worker', async () => {
    expect((await deliverIn('fresh')).status).toEqual(['success']);
  });

  test('are done without where they cannot be registered, and the log says how to add them', async () => {
    const allKeywordsTaken = Object.fromEntries(Array.from({ length: 10 }, (_, n) => [`Other${n}`, 2]));
    const { status, log } = await deliverIn('full', (operator) =>
      operator.addSearchAttributes({ namespace: 'full', searchAttributes: allKeywordsTaken }),
    );
    expect(status).toBeUndefined();
    expect(log).toContain('temporal operator search-attribute create --namespace full --name DeliveryStatus');
  });
});
