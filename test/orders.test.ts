import { randomUUID } from 'node:crypto';
import { setTimeout } from 'node:timers/promises';
import { describe, expect, test, vi } from 'vitest';
import { inTurn, ORDER, respond, startReceiver } from './support/receiver';
import { DELIVERIES } from './support/rest';
import { every, PATIENT, startStack, useStack } from './support/stack';
import { startTestTemporal } from './support/temporal';
import { until } from './support/until';

const stack = useStack();
const THANKS = { body: 'thanks' };
const REDIRECT = { status: 303, headers: { location: '/orders/1' } };
const handleOf = (id) => stack.temporal.workflow.getHandle(id);

describe.concurrent('the doubt about an order', () => {
  test.each([
    ['504 four times', [504], true],
    ['500 and then 422', [500, 422], true],
    ['a redirect', [REDIRECT], true],
    ['200 without an id', [THANKS], true],
    ['422', [422], false],
  ])('after %s is the same in the SDK, the record and the list', async (_name, answers, mayHaveArrived) => {
    const { url } = await startReceiver(inTurn(...answers));
    const reference = randomUUID();
    const order = await stack.client.submit({ url, payload: {}, reference, policy: every(20) });
    const listed = (await stack.api('GET', `${DELIVERIES}?reference=${reference}`)).body.data;
    const failed = { status: 'permanently_failed', mayHaveArrived };
    expect([order, await stack.read(order.id), ...listed]).toMatchObject([failed, failed, failed]);
  });

  test.each(['retry', 'cancel', 'expire'])('outlasts a %s', async (what) => {
    const { url } = await startReceiver(inTurn(THANKS, 409));
    const expiresAt = what === 'expire' ? new Date(Date.now() + 8000).toISOString() : undefined;
    const { id } = await stack.client.submit({ url, payload: {}, expiresAt });
    if (what !== 'expire') await stack.client[what](id);
    const record = await (what === 'retry'
      ? stack.reaches(id, 'permanently_failed', 2)
      : stack.reaches(id, 'cancelled'));
    expect([record.mayHaveArrived, (await stack.client.status(id)).mayHaveArrived]).toEqual([true, true]);
  });

  test('has a time while its request is under way', async () => {
    const receiver = await startReceiver(() => 'hold');
    const id = await stack.submit({ url: receiver.url });
    const request = await until(() => receiver.requests[0]);
    for (const state of [await stack.read(id), await stack.client.status(id)])
      expect(Date.parse(state.sendingSince)).toBeLessThanOrEqual(Date.now());
    respond(request, 422);
    expect((await stack.reaches(id, 'permanently_failed')).sendingSince).toBeNull();
    expect((await stack.client.result(id)).sendingSince).toBeNull();
  });
});

describe.concurrent.each([
  ['a bare signal', (id) => handleOf(id).signal('retry')],
  ['the SDK', (id) => stack.client.retry(id)],
  ['REST', (id) => stack.api('POST', `${DELIVERIES}/${id}/retry`)],
])("a retry through %s during an order's request", (_name, retry) => {
  async function retryDuring(answer) {
    const receiver = await startReceiver(inTurn('hold', ORDER));
    const id = await stack.submit({ url: receiver.url });
    const request = await until(() => receiver.requests[0]);
    await retry(id);
    respond(request, answer);
    return { id, receiver, state: await stack.client.result(id) };
  }

  test.each([THANKS, REDIRECT])('lapses after %j, and a later one does not', async (answer) => {
    const { id, receiver, state } = await retryDuring(answer);
    const failed = { status: 'permanently_failed', round: 1, mayHaveArrived: true };
    expect([state, await stack.read(id), receiver.requests.length]).toMatchObject([failed, failed, 1]);
    await retry(id);
    await stack.reaches(id, 'success', 2);
  });

  test('takes effect after a refusal', async () => {
    expect((await retryDuring(422)).state).toMatchObject({ status: 'success', round: 2 });
  });
});

describe.concurrent('a retry with conditions', () => {
  test('says whether they were met', async () => {
    const receiver = await startReceiver(inTurn(422, ORDER));
    const { id } = await stack.client.submit({ url: receiver.url, payload: {} });
    const retry = async (body) => (await stack.api('POST', `${DELIVERIES}/${id}/retry`, body)).body.accepted;
    expect([await retry({ ifStatus: ['failed'] }), await retry({ ifRound: 2 })]).toEqual([false, false]);
    await stack.client.retry(id, { ifStatus: ['pending'] });
    expect(await stack.client.result(id)).toMatchObject({ status: 'permanently_failed', round: 1 });
    expect(await retry({ ifRound: 1, ifStatus: ['permanently_failed'] })).toBe(true);
    await stack.reaches(id, 'success', 2);
    expect(await retry({ ifStatus: ['permanently_failed'] })).toBe(false);
    expect(receiver.requests).toHaveLength(2);
  });
});

describe.concurrent('a Reset sends nothing new', () => {
  /** Resets the latest run to the end of its nth workflow task, and waits until the new run has come to rest. */
  async function reset(id, nth) {
    const tasks = (await stack.history(id)).filter((event) => event.workflowTaskCompletedEventAttributes);
    await stack.temporal.workflowService.resetWorkflowExecution({
      namespace: 'default',
      workflowExecution: { workflowId: id },
      workflowTaskFinishEventId: tasks[nth].eventId,
      requestId: randomUUID(),
    });
    await until(async () => {
      const { raw } = await handleOf(id).describe();
      return !raw.pendingWorkflowTask && raw.pendingActivities.length === 0;
    });
  }

  test.each([0, 1, 2])('for an order that a bare signal re-drove, from task %i', async (nth) => {
    const receiver = await startReceiver(() => 422);
    const { id } = await stack.client.submit({ url: receiver.url, payload: {} });
    await handleOf(id).signal('retry');
    await stack.client.result(id);
    await reset(id, nth);
    expect(await stack.client.result(id)).toMatchObject({ status: 'permanently_failed', round: 2 });
    expect(receiver.requests).toHaveLength(2);
    await handleOf(id).signal('retry');
    await stack.reaches(id, 'permanently_failed', 3);
  });

  test.each([0, 1])('for a webhook that was re-driven and then cancelled, from task %i', async (nth) => {
    const receiver = await startReceiver(() => 500);
    const id = await stack.send({ url: receiver.url, policy: PATIENT });
    await stack.reaches(id, 'failed');
    await handleOf(id).signal('retry');
    await stack.reaches(id, 'failed', 2);
    await handleOf(id).cancel();
    await handleOf(id).result();
    await reset(id, nth);
    expect(await stack.client.result(id)).toMatchObject({ status: 'cancelled', round: 2 });
    expect(receiver.requests).toHaveLength(2);
  });

  test('for a run that was started to re-drive a success', async () => {
    const receiver = await startReceiver();
    const id = await stack.send({ url: receiver.url });
    await stack.client.result(id);
    const { taskQueue } = stack;
    await stack.temporal.workflow.execute('webhookDelivery', { workflowId: id, taskQueue, args: [{ redrive: true }] });
    await reset(id, 0);
    expect(await stack.client.result(id)).toMatchObject({ status: 'success', round: 2 });
    expect(receiver.requests).toHaveLength(2);
  });
});

describe.concurrent('a key whose run Temporal has forgotten', () => {
  test('is a conflict for another cart, and still gives the first its result', async () => {
    const receiver = await startReceiver(() => ORDER);
    const submit = (cart) => stack.client.submit({ url: receiver.url, payload: { cart }, idempotencyKey: 'k' });
    const { id } = await submit(1);
    await stack.forget(id);
    for (const _twice of [1, 2]) await expect(submit(2)).rejects.toMatchObject({ code: 'idempotency_conflict' });
    expect(await submit(1)).toMatchObject({ id, status: 'success', result: { orderId: 'A-1' } });
    await expect(submit(2)).rejects.toMatchObject({ code: 'idempotency_conflict' });
    expect(receiver.requests).toHaveLength(1);
  });

  test('raises an alert for a webhook, whose sender does not wait to be told', async () => {
    const own = await startStack();
    const [alerts, { url }] = await Promise.all([own.watchAlerts(), startReceiver()]);
    const send = (n) => own.client.send({ url, payload: n, idempotencyKey: 'k' });
    const { id } = await send(1);
    await own.client.result(id);
    await own.forget(id);
    await send(2);
    expect(await until(() => alerts('delivery.refused')[0])).toMatchObject({ id, code: 'idempotency_conflict' });
    await own.stop();
  });

  test('is still a conflict after a re-drive', async () => {
    const { url } = await startReceiver(inTurn(500, ORDER));
    const submit = (cart) =>
      stack.client.submit({ url, payload: { cart }, idempotencyKey: 'k', policy: every(3_600_000) }, { waitMs: 0 });
    const { id } = await submit(1);
    await stack.reaches(id, 'failed');
    await handleOf(id).terminate();
    await stack.client.retry(id);
    await stack.client.result(id);
    await expect(submit(2)).rejects.toMatchObject({ code: 'idempotency_conflict' });
    expect((await submit(1)).status).toBe('success');
  });
});

describe.concurrent('an order whose activity Temporal has given up on', () => {
  test.each([1, 2])('finishes its request, with %i workers', async (workers) => {
    const temporal = await startTestTemporal();
    const first = await startStack({ address: temporal.address, shutdownGraceMs: 60_000 });
    const receiver = await startReceiver(inTurn('hold', ORDER));
    const id = await first.submit({ url: receiver.url, policy: { timeoutMs: 100_000 } });
    const request = await until(() => receiver.requests[0]);
    const { address, taskQueue, databaseUrl } = first;
    const second = workers === 2 ? await startStack({ address, taskQueue, databaseUrl }) : undefined;
    // It takes no more work, so the activity's next attempt goes to the other.
    if (second) first.worker.shutdown();

    process.kill(temporal.pid(), 'SIGSTOP');
    await setTimeout(13_000);
    process.kill(temporal.pid(), 'SIGCONT');
    await setTimeout(7000);
    respond(request, { body: '{"order_id":"slow"}' });
    expect(await first.client.result(id)).toMatchObject({ result: { orderId: 'slow' }, mayHaveArrived: false });
    expect([(await first.read(id)).attempts.length, receiver.requests.length]).toEqual([1, 1]);
    await Promise.all([first.stop(), second?.stop()]);
    await temporal.stop();
  });

  test('is posted once when a stalled worker wakes beside its replacement', async () => {
    const stalled = await startStack({ shutdownGraceMs: 60_000 });
    const receiver = await startReceiver(() => 'hold');
    // Reading the body is the last thing before the mark.
    const readBody = stalled.store.log.body.bind(stalled.store.log);
    const stall = vi
      .spyOn(stalled.store.log, 'body')
      .mockImplementationOnce((id) => until(() => receiver.requests[0]).then(() => readBody(id)));
    const id = await stalled.submit({ url: receiver.url });
    await until(() => stall.mock.calls.length);
    const { taskQueue, databaseUrl } = stalled;
    const replacement = await startStack({ taskQueue: `${taskQueue}-other`, databaseUrl });
    await stalled.temporal.workflow.start('orderSubmission', {
      workflowId: id,
      taskQueue: replacement.taskQueue,
      args: [{ resume: true }],
      workflowIdConflictPolicy: 'TERMINATE_EXISTING',
    });
    await until(() => stall.mock.settledResults[0]?.type === 'fulfilled');
    await setTimeout(500);
    for (const request of receiver.requests) respond(request, ORDER);
    await replacement.reaches(id, 'success');
    expect(receiver.requests).toHaveLength(1);
    await Promise.all([stalled.stop(), replacement.stop()]);
  });
});
