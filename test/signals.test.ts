import { setTimeout } from 'node:timers/promises';
import { describe, expect, inject, test } from 'vitest';
import { startProcess } from './support/processes';
import { inTurn, ORDER, respond, startReceiver } from './support/receiver';
import { DELIVERIES } from './support/rest';
import { PATIENT, startStack, useStack } from './support/stack';
import { until } from './support/until';

const stack = useStack();

const POLICY = {
  webhook: PATIENT,
  submission: { backoff: { type: 'exponential', initialMs: 3_600_000, factor: 1, maxMs: 3_600_000 } },
};

async function start(kind, request) {
  const path = kind === 'webhook' ? DELIVERIES : '/v1/submissions?waitMs=0';
  return (await stack.api('POST', path, { payload: {}, policy: POLICY[kind], ...request })).body.id;
}

const closed = (id) => stack.temporal.workflow.getHandle(id).result();

/** A delivery that rests in `status`, whose receiver will accept the next request. */
async function deliveryIn(kind, status) {
  const receiver = await startReceiver(() => (status === 'success' ? ORDER : 500));
  const later = { deliverAt: new Date(Date.now() + 3_600_000).toISOString() };
  const extras = { pending: later, cancelled: later, permanently_failed: { maxAttempts: 1 } };
  const id = await start(kind, { url: receiver.url, ...extras[status] });
  await until(() => stack.store.log.find(id));
  if (status === 'cancelled') await stack.client.cancel(id);
  await stack.reaches(id, status);
  if (status === 'success' || status === 'cancelled') await closed(id);
  receiver.behaviour = () => ORDER;
  return { id, receiver, requestsBefore: receiver.requests.length };
}

/** Each returns the error's code, or undefined. */
const INTERFACES = {
  SDK: (signal, id) => stack.client[signal](id).catch((error) => error.code),
  async REST(signal, id) {
    const { status, body } = await stack.api('POST', `${DELIVERIES}/${id}/${signal}`);
    expect(status).toBe(body.code ? 409 : 202);
    return body.code;
  },
};

describe.concurrent.each(Object.keys(INTERFACES))('the table of statuses and signals, through the %s', (name) => {
  const signal = INTERFACES[name];
  const open = ['pending', 'failed', 'permanently_failed'].flatMap((status) => [
    ['webhook', status],
    ['submission', status],
  ]);

  test.each([...open, ['webhook', 'success'], ['webhook', 'cancelled']])(
    'retry sends a %s that is %s in a new round',
    async (kind, status) => {
      const { id, receiver, requestsBefore } = await deliveryIn(kind, status);
      expect(await signal('retry', id)).toBeUndefined();
      if (name === 'REST') expect((await stack.read(id)).round).toBe(2);
      expect(await stack.client.result(id)).toMatchObject({ status: 'success', round: 2, attemptCount: 1 });
      expect(receiver.requests).toHaveLength(requestsBefore + 1);
      expect((await stack.read(id)).attempts).toHaveLength(requestsBefore + 1);
    },
  );

  test.each(open)('cancel stops a %s that is %s', async (kind, status) => {
    const { id, receiver, requestsBefore } = await deliveryIn(kind, status);
    expect(await signal('cancel', id)).toBeUndefined();
    expect(await closed(id)).toMatchObject({ status: 'cancelled', reason: null, attemptCount: requestsBefore });
    expect(await stack.read(id)).toMatchObject({ status: 'cancelled', nextAttemptAt: null });
    expect(receiver.requests).toHaveLength(requestsBefore);
  });

  test.each([
    ['retry', 'submission', 'success', 'invalid_state'],
    ['retry', 'submission', 'cancelled', 'invalid_state'],
    ['cancel', 'webhook', 'success', 'invalid_state'],
    ['cancel', 'submission', 'success', 'invalid_state'],
    ['cancel', 'webhook', 'cancelled', undefined],
    ['cancel', 'submission', 'cancelled', undefined],
  ])('%s leaves a %s that is %s as it is', async (command, kind, status, code) => {
    const { id } = await deliveryIn(kind, status);
    const before = await stack.read(id);
    expect(await signal(command, id)).toBe(code);
    await closed(id);
    expect(await stack.read(id)).toEqual(before);
  });
});

describe.concurrent.each([
  ["a webhook's first attempt", 'webhook', {}],
  ["a webhook's later attempt", 'webhook', { policy: { ...PATIENT, initialDelayMs: 10 } }],
  ["a submission's attempt", 'submission', {}],
])('a signal during %s', (_name, kind, extras) => {
  async function signalInFlight(signal, answer) {
    const receiver = await startReceiver(inTurn('hold', ORDER));
    const id = await start(kind, { url: receiver.url, ...extras });
    const request = await until(() => receiver.requests[0]);
    await stack.temporal.workflow.getHandle(id).signal(signal);
    await setTimeout(300);
    respond(request, answer);
    return { state: await closed(id), record: await stack.read(id), requests: receiver.requests.length };
  }

  test.each(['retry', 'cancel'])('%s does nothing if the attempt succeeds', async (signal) => {
    const { state, record, requests } = await signalInFlight(signal, ORDER);
    expect(state).toMatchObject({ status: 'success', round: 1, attemptCount: 1 });
    expect(record).toMatchObject(state);
    expect(requests).toBe(1);
  });

  test('retry starts a new round if the attempt fails', async () => {
    const { record, requests } = await signalInFlight('retry', 500);
    expect(record).toMatchObject({
      status: 'success',
      round: 2,
      attempts: [{ round: 1, statusCode: 500 }, { round: 2 }],
    });
    expect(requests).toBe(2);
  });

  test('cancel cancels if the attempt fails', async () => {
    const { record, requests } = await signalInFlight('cancel', 500);
    expect(record).toMatchObject({ status: 'cancelled', attemptCount: 1, attempts: [{ statusCode: 500 }] });
    expect(requests).toBe(1);
  });
});

describe.concurrent('retries', () => {
  test('a delivery that is retried as soon as it shows its success is sent each time', async () => {
    const receiver = await startReceiver();
    const id = await stack.send({ url: receiver.url });
    for (let round = 1; round <= 6; round++) {
      while ((await stack.read(id)).status !== 'success');
      if (round < 6) await stack.api('POST', `${DELIVERIES}/${id}/retry`);
    }
    expect((await stack.read(id)).attempts.map(({ round }) => round)).toEqual([1, 2, 3, 4, 5, 6]);
    expect(receiver.requests.map((request) => request.id)).toEqual(Array(6).fill(id));
  });

  test('a double click with ifRound makes one round', async () => {
    const { id, receiver } = await deliveryIn('webhook', 'permanently_failed');
    const click = () => stack.api('POST', `${DELIVERIES}/${id}/retry`, { ifRound: 1 });
    await Promise.all([click(), click()]);
    await stack.client.result(id);
    await click();
    await stack.client.retry(id, { ifRound: 1 });
    expect(await stack.client.result(id)).toMatchObject({ status: 'success', round: 2 });
    expect(receiver.requests).toHaveLength(2);
  });

  test('a read after a retry shows the new round even while an attempt is in flight', async () => {
    const receiver = await startReceiver(inTurn('hold', 200));
    const id = await stack.send({ url: receiver.url, policy: PATIENT });
    const request = await until(() => receiver.requests[0]);
    await stack.api('POST', `${DELIVERIES}/${id}/retry`);
    expect(await stack.read(id)).toMatchObject({ round: 2, status: 'pending', attemptCount: 0 });
    respond(request, 200);
    expect(await stack.reaches(id, 'success')).toMatchObject({ round: 1 });
  });

  test('a workflow that has closed as failed is retried and cancelled from the log', async () => {
    const receiver = await startReceiver(inTurn(500, 500, 200));
    const id = await stack.send({
      url: receiver.url,
      payload: { n: 1 },
      policy: { maxAttempts: 1, holdFailedMs: 100 },
    });
    await expect(closed(id)).rejects.toMatchObject({ cause: { message: expect.stringContaining('deliveries retry') } });
    expect(await stack.client.status(id)).toMatchObject({ status: 'permanently_failed', reason: 'exhausted' });

    await stack.client.retry(id);
    await expect(closed(id)).rejects.toThrow();
    await stack.client.cancel(id);
    expect(await closed(id)).toMatchObject({ status: 'cancelled', round: 2 });
    await stack.client.retry(id);
    expect(await stack.client.result(id)).toMatchObject({ status: 'success', round: 3 });
    expect(receiver.requests.map(({ body }) => body)).toEqual(Array(3).fill('{"n":1}'));
  });

  test.each(['status', 'result', 'retry', 'cancel'])(
    '%s of an unknown id is not_found, and starts nothing under it',
    async (method) => {
      await expect(stack.client[method](`nobody-${method}`)).rejects.toMatchObject({ code: 'not_found' });
      await expect(stack.temporal.workflow.getHandle(`nobody-${method}`).describe()).rejects.toThrow('not found');
      expect(await stack.api('POST', `${DELIVERIES}/nobody/retry`)).toMatchObject({
        status: 404,
        body: { code: 'not_found' },
      });
    },
  );

  test('a cancel that comes before any worker does prevents the first attempt', async () => {
    const first = await startStack();
    await first.stopWorker();
    const receiver = await startReceiver();
    const ids = [await first.send({ url: receiver.url }), await first.send({ url: receiver.url })];
    await Promise.all([first.client.cancel(ids[0]), first.temporal.workflow.getHandle(ids[1]).cancel()]);
    await first.stop();
    const second = await startStack({ taskQueue: first.taskQueue, databaseUrl: first.databaseUrl });
    for (const id of ids) expect((await second.client.result(id)).status).toBe('cancelled');
    expect(receiver.requests).toEqual([]);
    await second.stop();
  });

  test("Temporal's own cancellation acts as cancel", async () => {
    const { id } = await deliveryIn('submission', 'failed');
    await stack.temporal.workflow.getHandle(id).cancel();
    expect(await closed(id)).toMatchObject({ status: 'cancelled', attemptCount: 1 });
  });

  test.each(['nonsense', 7, null, ['a']])('a retry signal whose input is %j still retries', async (input) => {
    const { id } = await deliveryIn('webhook', 'failed');
    await stack.temporal.workflow.getHandle(id).signal('retry', input);
    expect(await closed(id)).toMatchObject({ status: 'success', round: 2 });
  });
});

describe.concurrent('with nothing but the temporal CLI', () => {
  async function temporal(...args) {
    const flags = ['--address', stack.address, '--output', 'json'];
    const { code, stdout, stderr } = await startProcess(inject('temporalBinary'), ['workflow', ...args, ...flags])
      .exited;
    expect({ code, stderr }).toMatchObject({ code: 0 });
    return stdout;
  }

  test.each([
    ['webhookDelivery', { backoff: { type: 'table', waitsMs: [20] } }],
    ['orderSubmission', { backoff: { type: 'exponential', initialMs: 20, factor: 1, maxMs: 20 } }],
  ])('%s is started and re-driven, and its counter resets each time', async (type, policy) => {
    const receiver = await startReceiver(({ count }) => (count <= 4 ? 503 : ORDER));
    const id = `cli:${type}`;
    const input = JSON.stringify({ url: receiver.url, body: '{"n":1.0}', policy, maxAttempts: 2 });
    await temporal('start', '--type', type, '--task-queue', stack.taskQueue, '-w', id, '--input', input);
    for (const round of [1, 2]) {
      expect(await stack.client.result(id)).toMatchObject({ status: 'permanently_failed', round, attemptCount: 2 });
      const { queryResult } = JSON.parse(await temporal('query', '-w', id, '--name', 'status'));
      expect(queryResult[0]).toMatchObject({ status: 'permanently_failed', reason: 'exhausted', round });
      await temporal('signal', '-w', id, '--name', 'retry');
    }
    expect(await closed(id)).toMatchObject({ status: 'success', round: 3, attemptCount: 1 });
    const { attempts } = await stack.read(id);
    expect(attempts.map(({ round, number }) => `${round}.${number}`)).toEqual(['1.1', '1.2', '2.1', '2.2', '3.1']);
    expect(receiver.requests.map((request) => [request.id, request.body])).toEqual(Array(5).fill([id, '{"n":1.0}']));
  });

  test('a second run under the id of a success sends nothing, unless its input says redrive', async () => {
    const receiver = await startReceiver();
    const run = (input) =>
      temporal(
        'execute',
        '--type',
        'webhookDelivery',
        '--task-queue',
        stack.taskQueue,
        '-w',
        'cli-twice',
        '--input',
        JSON.stringify(input),
      );
    await run({ url: receiver.url, body: 'a' });
    await run({ url: receiver.url, body: 'a' });
    expect(receiver.requests).toHaveLength(1);
    await run({ redrive: true });
    expect(receiver.requests.map(({ body }) => body)).toEqual(['a', 'a']);
  });
});
