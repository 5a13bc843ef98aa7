import { randomUUID } from 'node:crypto';
import { describe, expect, test, vi } from 'vitest';
import { textIn } from './support/history';
import { ORDER, respond, startReceiver } from './support/receiver';
import { DELIVERIES } from './support/rest';
import { every, PATIENT, startStack, useStack } from './support/stack';
import { until } from './support/until';

const shared = useStack();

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

  /** A workflow that only collects signals, since no worker polls its queue. */
  async function startListener(stack) {
    const handle = await stack.temporal.workflow.start('listener', { workflowId: randomUUID(), taskQueue: 'nobody' });
    const heard = async () =>
      (await stack.history(handle.workflowId)).filter((event) => event.workflowExecutionSignaledEventAttributes);
    return { notify: { workflowId: handle.workflowId, signal: 'settled' }, heard };
  }

  test('still announces a termination when it is interrupted after the mark', async () => {
    const stack = await startStack();
    const [alerts, { notify, heard }] = await Promise.all([stack.watchAlerts(), startListener(stack)]);
    const id = await stack.submit({ url: (await startReceiver(() => 500)).url, policy: every(3_600_000), notify });
    await stack.reaches(id, 'failed');
    await stack.temporal.workflow.getHandle(id).terminate();
    // Looking up who gets the alert is the first thing to follow the mark.
    const interruption = vi.spyOn(stack.store.endpoints, 'subscribers').mockRejectedValueOnce(new Error('Crashed.'));
    await stack.maintain(id);
    await stack.maintain();
    expect(interruption.mock.settledResults[0].type).toBe('rejected');
    expect(await heard()).toHaveLength(1);
    expect(await until(() => alerts('submission.settled')[0])).toMatchObject({ id, reason: 'terminated' });
    await stack.stop();
  });

  test('keeps and announces the success of a request whose workflow was terminated under it', async () => {
    const receiver = await startReceiver(() => 'hold');
    const { notify, heard } = await startListener(shared);
    const later = { initialDelayMs: 10 };
    const ids = [
      await shared.submit({ url: receiver.url, notify }),
      await shared.send({ url: receiver.url, notify, policy: later }),
    ];
    await until(() => receiver.requests.length === 2);
    for (const id of ids) await shared.temporal.workflow.getHandle(id).terminate();
    expect(await shared.client.status(ids[0])).toMatchObject({ status: 'pending', sendingSince: expect.any(String) });
    expect((await shared.client.status(ids[1])).reason).toBe('terminated');
    for (const request of receiver.requests) respond(request, ORDER);
    for (const id of ids) expect((await shared.reaches(id, 'success')).attempts).toMatchObject([{ statusCode: 200 }]);
    await until(async () => {
      await shared.maintain(...ids);
      return (await heard()).filter((event) => textIn(event).includes('"success"')).length >= 2;
    });
  });

  test('gives a row to a delivery that was terminated before any worker took it', async () => {
    const first = await startStack();
    await first.stopWorker();
    const { id } = await first.client.send({ url: (await startReceiver()).url, payload: 'kept' });
    await first.temporal.workflow.getHandle(id).terminate();
    await first.stop();
    const second = await startStack({ taskQueue: first.taskQueue, databaseUrl: first.databaseUrl });
    await second.maintain(id);
    expect(await second.read(id)).toMatchObject({ reason: 'terminated', body: '"kept"' });
    await second.stop();
  });

  test('finds an overdue delivery whose workflow Temporal no longer has', async () => {
    const { state, options } = await shared.store.log.find(
      await waiting(shared, { url: (await startReceiver(() => 500)).url }),
    );
    const orphan = { ...state, id: randomUUID(), nextAttemptAt: new Date(Date.now() - 3_600_000).toISOString() };
    await shared.store.log.insert(orphan, options, Buffer.from('{}'));
    await shared.maintain();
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
    await shared.maintain();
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
    await stack.maintain();
    expect((await stack.api('GET', DELIVERIES)).body.data.map(({ id }) => id).sort()).toEqual(open.sort());
    expect([
      (await stack.store.history.attempts(closed[0], { limit: 1 })).data,
      await stack.store.log.body(closed[0]),
    ]).toEqual([[], undefined]);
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
