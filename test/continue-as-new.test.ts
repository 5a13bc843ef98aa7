import { randomUUID } from 'node:crypto';
import { afterAll, describe, expect, test } from 'vitest';
import { derivedId } from '../src/core/ids';
import { BUILT_IN_POLICIES } from '../src/core/policies';
import { initialState } from '../src/core/transitions';
import { textIn, timersIn } from './support/history';
import { inTurn, ORDER, startReceiver } from './support/receiver';
import { DELIVERIES } from './support/rest';
import { every, PATIENT, QUICK, startStack, useStack } from './support/stack';
import { SHORT_HISTORIES, startTestTemporal } from './support/temporal';
import { until } from './support/until';

let temporal;
afterAll(() => temporal.stop());
const stack = useStack(async () => {
  temporal = await startTestTemporal(SHORT_HISTORIES);
  return { address: temporal.address };
});

const hasContinued = (query) =>
  until(async () => (await stack.temporal.workflow.count(`${query} AND ExecutionStatus = 'ContinuedAsNew'`)).count);

/** Rows with no run, more than two pages of them. */
async function fillLog(count, fields) {
  const states = Array.from({ length: count }, () => {
    const identity = { id: randomUUID(), kind: 'webhook', policy: 'standard', maxAttempts: 1 };
    return { ...initialState({ ...identity, createdAt: new Date(1).toISOString() }, {}), ...fields };
  });
  const options = { policy: BUILT_IN_POLICIES.standard };
  await Promise.all(states.map((state) => stack.store.log.insert(state, options, Buffer.from('{}'))));
}

describe.concurrent('across continue-as-new', () => {
  test('a webhook keeps its counter, its body and its key', async () => {
    const receiver = await startReceiver(inTurn(500, 500, 500, 500, 200));
    const request = { url: receiver.url, payload: 1, policy: QUICK, maxAttempts: 5, idempotencyKey: 'k' };
    const { id } = await stack.client.send(request);
    expect(await stack.client.result(id)).toMatchObject({ status: 'success', attemptCount: 5 });
    expect(receiver.requests.map(({ body }) => body)).toEqual(Array(5).fill('1'));
    await hasContinued(`WorkflowId = '${id}'`);
    expect(await stack.client.send(request)).toEqual({ id });
    await expect(stack.client.send({ ...request, payload: 2 })).rejects.toMatchObject({ code: 'idempotency_conflict' });
  });

  test('an order keeps its doubt, takes signals, and is announced once for each round', async () => {
    const alerts = await stack.watchAlerts();
    const receiver = await startReceiver(inTurn(504, 422, 422, ORDER));
    const { id } = await stack.client.submit({ url: receiver.url, payload: {}, policy: every(20) });
    for (const round of [2, 3]) {
      await stack.temporal.workflow.getHandle(id).signal('retry');
      expect(await stack.client.result(id)).toMatchObject({ round, mayHaveArrived: true });
    }
    await hasContinued(`WorkflowId = '${id}'`);
    await until(() => alerts('submission.settled').some(({ status }) => status === 'success'));
    await until(() => alerts('submission.settled').length >= 3);
    expect(
      alerts('submission.settled')
        .map(({ round }) => round)
        .sort(),
    ).toEqual([1, 2, 3]);
  });

  test('a bulk retry keeps its place and its count', async () => {
    const receiver = await startReceiver(inTurn(500, 200));
    const ids = [];
    for (let n = 0; n < 4; n++) ids.push(await stack.send({ url: receiver.url, reference: 'bulk', policy: PATIENT }));
    for (const id of ids) await stack.reaches(id, 'failed');
    const { jobId } = (await stack.api('POST', `${DELIVERIES}/retry`, { reference: 'bulk', ratePerSecond: 1 })).body;
    await stack.temporal.workflow.getHandle(jobId).result();
    expect((await stack.api('GET', `/v1/jobs/${jobId}`)).body).toMatchObject({ status: 'completed', retried: 4 });
    for (const id of ids) await stack.reaches(id, 'success', 2);
    await hasContinued(`WorkflowId = '${jobId}'`);
  });

  test('a replay keeps its place and its count', async () => {
    const receiver = await startReceiver();
    await stack.client.publishMany(
      Array.from({ length: 160 }, (_, n) => ({ account: 'late', eventType: n % 50 ? 'other' : 'paid', payload: n })),
    );
    const { id } = await stack.createEndpoint({ account: 'late', url: receiver.url, eventTypes: ['paid'] });
    const { jobId } = (await stack.api('POST', `/v1/webhooks/endpoints/${id}/replay`, { since: new Date(0) })).body;
    expect(await stack.temporal.workflow.getHandle(jobId).result()).toMatchObject({ status: 'completed', retried: 4 });
    await hasContinued(`WorkflowId = '${jobId}'`);
  });

  test('an alert watch reports what fails afterwards', async () => {
    const alerts = await stack.watchAlerts();
    const receiver = await startReceiver(({ body }) => (body === 'ok' ? 200 : 500));
    const { id: endpointId, account } = await stack.createEndpoint({ url: receiver.url, maxAttempts: 1 });
    const reported = () => alerts('delivery.permanently_failed').filter((alert) => alert.endpointId === endpointId);
    await stack.send({ endpointId });
    await until(() => reported().length);
    for (let n = 0; n < 10; n++) await stack.send({ endpointId });
    const watchId = derivedId('alerts', [stack.taskQueue, endpointId, null, account]);
    await hasContinued(`WorkflowId = '${watchId}'`);
    const hasReviewedThem = async () => {
      for await (const { runId } of stack.temporal.workflow.list({ query: `WorkflowId = '${watchId}'` })) {
        const history = await stack.temporal.workflow.getHandle(watchId, runId).fetchHistory();
        if (textIn(history).includes('"unfinished":true')) return true;
      }
    };
    await until(hasReviewedThem);
    // The gap before the next report came along.
    expect(reported()).toHaveLength(1);
  });

  test('a recheck reaches the last page', async () => {
    const { url } = await startReceiver(() => 500);
    await fillLog(450, { url, account: 'paged', nextAttemptAt: new Date(Date.now() + 3_600_000).toISOString() });
    const id = await stack.send({ url, account: 'paged', policy: PATIENT });
    await stack.reaches(id, 'failed');
    await stack.api('PUT', '/v1/accounts/paged', { webhooksSupported: false });
    expect((await stack.client.result(id)).reason).toBe('webhooks_unsupported');
    await hasContinued("WorkflowType = 'recheckDeliveries'");
  });

  test('maintenance finishes its chores', async () => {
    await fillLog(1100, { status: 'success', reference: 'old', nextAttemptAt: null });
    await stack.maintain();
    expect(await stack.store.history.count({ reference: 'old' })).toBe(0);
    await hasContinued("WorkflowType = 'logMaintenance'");
  });
});

test('a large body leaves its run before a wait, and is still there if the log loses it', async () => {
  const own = await startStack();
  const receiver = await startReceiver(inTurn(500, 200));
  const body = 'x'.repeat(100_000);
  const id = await own.send({ url: receiver.url, body, policy: PATIENT });
  await until(async () => timersIn(await own.history(id)).length > 0);
  expect(textIn(await own.history(id)).length).toBeLessThan(20_000);
  await until(
    async () => (await own.temporal.workflow.count(`WorkflowId='${id}' AND ExecutionStatus='ContinuedAsNew'`)).count,
  );
  await own.store.retention.deleteDeliveries([id], Date.now() + 1000);
  await own.client.retry(id);
  expect(await own.client.result(id)).toMatchObject({ status: 'success', round: 2 });
  expect(receiver.requests.map((request) => request.body)).toEqual([body, body]);
  await own.stop();
});

test('across continue-as-new, an erasure keeps its stage and its count', async () => {
  await fillLog(450, { account: 'erased', status: 'success', nextAttemptAt: null });
  const { jobId } = (await stack.api('POST', '/v1/erasures', { account: 'erased' })).body;
  expect(await stack.temporal.workflow.getHandle(jobId).result()).toMatchObject({ status: 'completed', retried: 450 });
  await hasContinued(`WorkflowId = '${jobId}'`);
});
