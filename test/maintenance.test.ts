import { randomUUID } from 'node:crypto';
import { describe, expect, test } from 'vitest';
import { startReceiver } from './support/receiver';
import { DELIVERIES } from './support/rest';
import { PATIENT, startStack, useStack } from './support/stack';
import { until } from './support/until';

const shared = useStack();
const maintain = (stack) =>
  stack.temporal.workflow.execute('logMaintenance', { workflowId: randomUUID(), taskQueue: stack.taskQueue });

async function waiting(stack, request) {
  const id = await stack.send({ policy: PATIENT, ...request });
  await stack.reaches(id, 'failed');
  return id;
}

describe.concurrent('maintenance', () => {
  test('is a Schedule that marks a terminated workflow, which can then be retried', async () => {
    const receiver = await startReceiver(() => 500);
    const id = await waiting(shared, { url: receiver.url });
    await shared.temporal.workflow.getHandle(id).terminate();
    await until(
      async () => (await shared.temporal.workflow.count(`WorkflowId='${id}' AND ExecutionStatus='Terminated'`)).count,
    );
    const schedule = shared.temporal.schedule.getHandle(`${shared.taskQueue}-maintenance`);
    expect((await schedule.describe()).spec.intervals).toMatchObject([{ every: 300_000 }]);
    await schedule.trigger('ALLOW_ALL');
    expect((await shared.reaches(id, 'permanently_failed')).reason).toBe('terminated');

    receiver.behaviour = () => 200;
    await shared.api('POST', `${DELIVERIES}/${id}/retry`);
    await shared.reaches(id, 'success', 2);
  });

  test('is not waited for by the SDK, which reports a termination at once', async () => {
    const id = await waiting(shared, { url: (await startReceiver(() => 500)).url });
    const result = shared.client.result(id);
    await shared.temporal.workflow.getHandle(id).terminate();
    expect(await result).toMatchObject({ status: 'permanently_failed', reason: 'terminated' });
  });

  test('finds an overdue delivery whose workflow Temporal no longer has', async () => {
    const { state, options } = await shared.store.log.find(
      await waiting(shared, { url: (await startReceiver(() => 500)).url }),
    );
    const orphan = { ...state, id: randomUUID(), nextAttemptAt: new Date(Date.now() - 3_600_000).toISOString() };
    await shared.store.log.insert(orphan, options, Buffer.from('{}'));
    await maintain(shared);
    expect([(await shared.read(orphan.id)).reason, (await shared.read(state.id)).status]).toEqual([
      'terminated',
      'failed',
    ]);
  });

  test('finishes a deactivation that a crash interrupted', async () => {
    const { url } = await startReceiver(() => 500);
    const endpoint = await shared.createEndpoint({ url });
    const ids = [
      await waiting(shared, { endpointId: endpoint.id }),
      await waiting(shared, { url, account: 'halfway' }),
    ];
    await shared.store.endpoints.delete(endpoint.id);
    await shared.store.accounts.setSupportsWebhooks('halfway', false);
    await maintain(shared);
    const states = await Promise.all(ids.map((id) => shared.client.result(id)));
    expect(states.map(({ reason }) => reason)).toEqual(['endpoint_inactive', 'webhooks_unsupported']);
  });

  test('prunes what is past the retention time, but nothing whose workflow is open', async () => {
    const stack = await startStack({ retentionMs: 1 });
    const { url } = await startReceiver(({ body }) => (body === 'ok' ? 200 : 500));
    const closed = [
      await stack.send({ url, body: 'ok' }),
      await stack.send({ url, policy: { maxAttempts: 1, holdFailedMs: 0 } }),
    ];
    const open = [await waiting(stack, { url }), await stack.send({ url, maxAttempts: 1 })];
    await Promise.allSettled(closed.map((id) => stack.temporal.workflow.getHandle(id).result()));
    await stack.client.result(open[1]);
    await maintain(stack);
    expect((await stack.api('GET', DELIVERIES)).body.data.map(({ id }) => id).sort()).toEqual(open.sort());
    expect([await stack.store.history.attempts(closed[0]), await stack.store.log.body(closed[0])]).toEqual([
      [],
      undefined,
    ]);
    await stack.stop();
  });

  test('is not needed by a delivery that the log has lost, which writes itself back', async () => {
    const receiver = await startReceiver();
    const id = await shared.send({ url: receiver.url, payload: 'kept', policy: { initialDelayMs: 3000 } });
    await until(() => shared.store.log.find(id));
    await shared.store.retention.deleteDeliveries([id], Date.now() + 1000);
    expect((await shared.client.result(id)).status).toBe('success');
    expect(receiver.requests.map(({ body }) => body)).toEqual(['"kept"']);
  });

  test('is not needed by a lost delivery that is cancelled either', async () => {
    const id = await waiting(shared, { url: (await startReceiver(() => 500)).url });
    await shared.store.retention.deleteDeliveries([id], Date.now() + 1000);
    await shared.client.cancel(id);
    expect((await shared.client.result(id)).status).toBe('cancelled');
    expect((await shared.read(id)).status).toBe('cancelled');
  });

  test('takes back the new round of a retry whose workflow was terminated first', async () => {
    const receiver = await startReceiver(() => 500);
    const id = await shared.send({ url: receiver.url, maxAttempts: 1 });
    await shared.client.result(id);
    await shared.store.log.noteRetry(id, { ifRound: 1 });
    expect((await shared.read(id)).round).toBe(2);
    await shared.temporal.workflow.getHandle(id).terminate();
    await shared.client.status(id);
    expect(await shared.read(id)).toMatchObject({ status: 'permanently_failed', round: 1 });
  });
});
