import { randomUUID } from 'node:crypto';
import { describe, expect, inject, test } from 'vitest';
import { createDatabase } from './support/postgres';
import { startReceiver } from './support/receiver';
import { DELIVERIES, ENDPOINTS } from './support/rest';
import { PATIENT, QUICK, startStack, useStack } from './support/stack';
import { until } from './support/until';
import { waitsFor } from './support/waiting';

const stack = useStack();
const bodiesAt = ({ requests }) => requests.map(({ body }) => body);
const numbers = (count) => Array.from({ length: count }, (_, n) => String(n));

async function inSequence(bodies, send) {
  const ids = [];
  for (const body of bodies) ids.push(await send(body));
  return ids;
}

/** A key whose head has failed and will not be attempted again, with these behind it. */
async function blockedKey(bodies, { through = stack, request = {} } = {}) {
  const receiver = await startReceiver(({ body }) => (body === 'head' ? 500 : 200));
  const send = (body, fields = {}) =>
    through.send({ url: receiver.url, body, orderingKey: 'k', policy: PATIENT, ...fields });
  const head = await send('head', request);
  await through.reaches(head, 'failed');
  const ids = await inSequence(bodies, send);
  for (const id of ids) await waitsFor(through, id, 'ordering');
  return { receiver, head, ids, send };
}

describe.concurrent('an ordering key', () => {
  const WAYS = {
    REST: (request) => stack.send(request),
    'the SDK': async (request) => (await stack.client.send(request)).id,
    'an event': async ({ account, body, orderingKey }) =>
      (await stack.client.publish({ account, body, orderingKey, eventType: 'paid' })).deliveries[0].id,
    'the command line': async ({ endpointId, body, orderingKey }) =>
      (
        await stack.cli(['send', '--endpoint', endpointId, '--body', body, '--ordering-key', orderingKey])
      ).stdout.trim(),
    'a raw start': async (request) => {
      const options = { workflowId: randomUUID(), taskQueue: stack.taskQueue, args: [request] };
      const handle = await stack.temporal.workflow.start('webhookDelivery', options);
      await until(() => handle.query('known'));
      return handle.workflowId;
    },
  };

  test.each(Object.keys(WAYS))('keeps the order of sends through %s, though each fails once', async (way) => {
    const receiver = await startReceiver(({ count }) => (count === 1 ? 500 : 200));
    const { id: endpointId, account } = await stack.createEndpoint({ url: receiver.url, policy: QUICK });
    const ids = await inSequence(numbers(5), (body) => WAYS[way]({ endpointId, account, body, orderingKey: 'k' }));
    expect(await stack.client.result(ids.at(-1))).toMatchObject({ status: 'success', orderingKey: 'k' });
    expect(bodiesAt(receiver)).toEqual(numbers(5).flatMap((body) => [body, body]));
  });

  test('keeps many keys in order with two workers on PostgreSQL, under a cap', async () => {
    const first = await startStack({ databaseUrl: await createDatabase(inject('postgresUrl')) });
    const second = await startStack({ taskQueue: first.taskQueue, databaseUrl: first.databaseUrl });
    const receiver = await startReceiver();
    const { id: endpointId } = await first.createEndpoint({ url: receiver.url, maxConcurrency: 2 });
    const keys = ['a', 'b', 'c', 'd'];
    const sendKey = (orderingKey) =>
      inSequence(numbers(8), (n) => [first, second][n % 2].send({ endpointId, orderingKey, body: orderingKey + n }));
    for (const id of (await Promise.all(keys.map(sendKey))).flat()) await first.reaches(id, 'success');
    for (const key of keys)
      expect(bodiesAt(receiver).filter((body) => body[0] === key)).toEqual(numbers(8).map((n) => key + n));
    await Promise.all([first.stop(), second.stop()]);
  });

  test('holds up neither another key, nor the same key at another destination, nor those without one', async () => {
    const { receiver, ids, send } = await blockedKey(['behind']);
    const others = [{ orderingKey: 'other' }, { orderingKey: undefined }, { url: `${receiver.url}/elsewhere` }];
    for (const fields of others) await stack.reaches(await send('free', fields), 'success');
    expect(await stack.client.status(ids[0])).toMatchObject({ status: 'pending', waitingFor: 'ordering' });
    expect((await stack.cli(['deliveries', 'show', ids[0]])).stdout).toMatch(/waiting for +ordering/);
  });

  test.each([
    ['is cancelled', (head) => stack.client.cancel(head)],
    ['fails for good', (head) => stack.client.retry(head), { policy: { ...PATIENT, terminalStatuses: [404] } }, 404],
    ['succeeds', (head) => stack.client.retry(head), {}, 200],
    [
      'is terminated',
      (head) =>
        stack.temporal.workflow
          .getHandle(head)
          .terminate()
          .then(() => stack.maintain(head)),
    ],
  ])('lets the next go once its head %s', async (_name, settle, request = {}, answer = 500) => {
    const { receiver, head, ids } = await blockedKey(numbers(3), { request });
    receiver.behaviour = ({ body }) => (body === 'head' ? answer : 200);
    await settle(head);
    await stack.reaches(ids.at(-1), 'success');
    expect(bodiesAt(receiver).filter((body) => body !== 'head')).toEqual(numbers(3));
  });

  test('keeps its order when one that waits is cancelled, retried, or not yet due', async () => {
    const { receiver, head, ids, send } = await blockedKey(numbers(3));
    await send('late', { deliverAt: new Date(Date.now() + 3000).toISOString() });
    const last = await send('last');
    await stack.client.cancel(ids[0]);
    await stack.client.retry(ids[1]);
    await stack.reaches(ids[0], 'cancelled');
    await until(async () => (await stack.store.log.find(ids[1])).state.round === 2);
    await stack.client.cancel(head);
    await stack.reaches(last, 'success');
    expect(bodiesAt(receiver)).toEqual(['head', '1', '2', 'late', 'last']);
  });

  test('sends a retry of one that has settled to the back', async () => {
    const { receiver, head, ids } = await blockedKey(numbers(2));
    await stack.client.cancel(ids[0]);
    await stack.client.result(ids[0]);
    await stack.client.retry(ids[0]);
    await waitsFor(stack, ids[0], 'ordering');
    await stack.client.cancel(head);
    await stack.reaches(ids[0], 'success');
    expect(bodiesAt(receiver)).toEqual(['head', '1', '0']);
  });

  test('keeps the original order in a bulk retry', async () => {
    const receiver = await startReceiver();
    const { id: endpointId } = await stack.createEndpoint({ url: receiver.url, active: false });
    const ids = await inSequence(numbers(10), (body) => stack.send({ endpointId, body, orderingKey: 'k' }));
    for (const id of ids) await stack.reaches(id, 'permanently_failed');
    await stack.api('PATCH', `${ENDPOINTS}/${endpointId}`, { active: true });
    await stack.api('POST', `${DELIVERIES}/retry`, { endpointId });
    await stack.reaches(ids.at(-1), 'success');
    expect(bodiesAt(receiver)).toEqual(numbers(10));
  });

  test('has the SDK answer while the request is still under way, and a repeat take no second place', async () => {
    const receiver = await startReceiver(() => 'hold');
    const request = {
      url: receiver.url,
      body: '',
      orderingKey: 'k',
      idempotencyKey: 'once',
      policy: { timeoutMs: 100_000 },
    };
    const { id } = await stack.client.send(request);
    expect(await stack.store.lines.stageOf(id)).toBe('head');
    expect(await stack.client.send(request)).toEqual({ id });
    expect((await stack.read(id)).attempts).toEqual([]);
  });

  test('is not answered without a worker, which the error says', async () => {
    const own = await startStack();
    await own.stopWorker();
    await expect(own.client.send({ url: 'http://127.0.0.1:1/', body: '', orderingKey: 'k' })).rejects.toMatchObject({
      code: 'worker_unavailable',
      message: expect.stringContaining('has no place under its orderingKey yet'),
    });
    await own.stop();
  });

  test('is refused on an order', async () => {
    const request = { url: 'http://127.0.0.1:1/', body: '', orderingKey: 'k' };
    expect((await stack.api('POST', '/v1/submissions', request)).body.detail).toMatch(/^orderingKey: is for webhooks/);
    await expect(stack.client.submit(request)).rejects.toMatchObject({ code: 'invalid_request' });
  });
});
