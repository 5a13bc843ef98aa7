import { setTimeout } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { startPostgres } from './support/postgres';
import { inTurn, ORDER, respond, startReceiver } from './support/receiver';
import { DELIVERIES, ENDPOINTS } from './support/rest';
import { every, PATIENT, startStack } from './support/stack';
import { SHORT_HISTORIES, startTestTemporal } from './support/temporal';
import { until } from './support/until';

/** Runs a test on a PostgreSQL of its own, which it can stop, copy and bring back. */
function withDatabase(work, options = {}) {
  return async () => {
    const postgres = await startPostgres();
    const stack = await startStack({ databaseUrl: postgres.url, ...options });
    const ended = (id) => stack.temporal.workflow.getHandle(id).result();
    await work({ stack, postgres, ended });
    await stack.stop();
    await postgres.remove();
  };
}

const twice = (ms) => ({ maxAttempts: 2, jitter: 0, backoff: { type: 'table', waitsMs: [ms] } });

describe.concurrent('after a restore that shows ended orders as failed', () => {
  const MENDERS = {
    'a retry through REST': async (stack, id) =>
      expect((await stack.api('POST', `${DELIVERIES}/${id}/retry`)).body.code).toBe('invalid_state'),
    'a bulk retry': async (stack, id) => {
      await stack.api('POST', `${DELIVERIES}/retry`, { kind: 'submission' });
      await until(async () => ['success', 'cancelled'].includes((await stack.read(id)).status));
    },
    'a raw re-drive': ({ temporal, taskQueue }, workflowId) =>
      temporal.workflow.execute('orderSubmission', { workflowId, taskQueue, args: [{ redrive: true }] }),
    maintenance: (stack, id) => stack.maintain(id),
  };

  test(
    'neither a retry nor maintenance posts them, and each mends the log',
    withDatabase(async ({ stack, postgres, ended }) => {
      const receiver = await startReceiver(inTurn(422, ORDER));
      const submit = async () => (await stack.client.submit({ url: receiver.url, payload: {} })).id;
      const [placed, dropped] = [await submit(), await submit()];
      const restore = await postgres.backUp();
      await Promise.all([stack.client.retry(placed), stack.client.cancel(dropped)]);
      await Promise.all([placed, dropped].map(ended));
      await stack.maintain(placed, dropped);

      for (const [name, mend] of Object.entries(MENDERS)) {
        await restore();
        for (const id of [placed, dropped]) await mend(stack, id);
        await Promise.all([placed, dropped].map(ended));
        expect([name, await stack.read(placed), await stack.read(dropped), receiver.requests.length]).toMatchObject([
          name,
          { status: 'success', round: 2, result: { orderId: 'A-1' } },
          { status: 'cancelled' },
          3,
        ]);
      }
    }),
  );
});

describe.concurrent('after a restore from before a delivery', () => {
  async function outageOverAttempt({ stack, postgres, ended }) {
    const restore = await postgres.backUp();
    const receiver = await startReceiver(({ at }) => (at < backAt ? 500 : ORDER));
    let backAt = Number.POSITIVE_INFINITY;
    const request = { url: receiver.url, payload: 'kept', maxAttempts: 100 };
    const ids = [
      await stack.send({ ...request, policy: twice(1000) }),
      await stack.submit({ ...request, policy: every(1000) }),
    ];
    for (const id of ids) await until(async () => (await stack.read(id)).attemptCount >= 2);
    await postgres.stop();
    await setTimeout(3000);
    await restore();
    backAt = performance.now();
    for (const id of ids) {
      const { status, attemptCount } = await ended(id);
      // The counter goes on from where it was.
      const made = receiver.requests.filter((each) => each.id === id).length;
      expect([status, attemptCount]).toEqual(['success', made]);
      expect(await stack.read(id)).toMatchObject({ status, attemptCount, body: '"kept"' });
    }
    expect((await stack.read(ids[1])).mayHaveArrived).toBe(true);
    return ids;
  }

  test('one whose attempt fell in the outage writes itself back and is sent', withDatabase(outageOverAttempt));

  test('so does one that has continued as new', async () => {
    const temporal = await startTestTemporal(SHORT_HISTORIES);
    await withDatabase(
      async (rig) => {
        const [id] = await outageOverAttempt(rig);
        expect(
          (await rig.stack.history(id))[0].workflowExecutionStartedEventAttributes.continuedExecutionRunId,
        ).not.toBe('');
      },
      { address: temporal.address },
    )();
    await temporal.stop();
  });

  test(
    'so does one that was re-driven, and one whose answer comes after the restore',
    withDatabase(async ({ stack, postgres, ended }) => {
      const restore = await postgres.backUp();
      const again = await startReceiver(inTurn(200, 500, 200));
      const redriven = await stack.send({ url: again.url, payload: 'kept', policy: PATIENT });
      await ended(redriven);
      await stack.client.retry(redriven);
      await stack.reaches(redriven, 'failed', 2);
      const slow = await startReceiver(() => 'hold');
      const order = await stack.submit({ url: slow.url });
      const request = await until(() => slow.requests[0]);
      await stack.maintain(redriven);

      await restore();
      respond(request, ORDER);
      await stack.client.retry(redriven);
      await Promise.all([redriven, order].map(ended));
      expect(await stack.read(redriven)).toMatchObject({ status: 'success', round: 3, body: '"kept"' });
      expect(await stack.read(order)).toMatchObject({ status: 'success', attempts: [{ statusCode: 200 }] });
      expect(slow.requests).toHaveLength(1);
    }),
  );

  test(
    'one whose endpoint is inactive settles, and takes a cancel',
    withDatabase(async ({ stack, postgres, ended }) => {
      const { id: endpointId } = await stack.createEndpoint({ url: (await startReceiver(() => 500)).url });
      const restore = await postgres.backUp();
      const id = await stack.send({ endpointId, policy: PATIENT });
      await stack.reaches(id, 'failed');
      await restore();
      await stack.api('PATCH', `${ENDPOINTS}/${endpointId}`, { active: false });
      await stack.temporal.workflow.getHandle(id).signal('recheck');
      expect((await stack.reaches(id, 'permanently_failed')).reason).toBe('endpoint_inactive');
      await stack.client.cancel(id);
      expect(await ended(id)).toMatchObject({ status: 'cancelled', attemptCount: 1 });
    }),
  );

  test(
    'maintenance brings back those that have ended or rest, with their keys and their doubt',
    withDatabase(async ({ stack, postgres, ended }) => {
      const receiver = await startReceiver(({ body, count }) => (body === 'done' ? ORDER : count === 1 ? 422 : 200));
      const submit = (body) => stack.client.submit({ url: receiver.url, body, idempotencyKey: body });
      const before = await submit('before');
      const restore = await postgres.backUp();
      const [done, resting] = [await submit('done'), await submit('resting')];
      await stack.client.retry(before.id);
      await stack.client.result(before.id);
      await ended(done.id);

      await restore();
      await stack.maintain(before.id, done.id, resting.id);
      expect((await stack.api('GET', DELIVERIES)).body.data).toMatchObject([
        { id: resting.id, status: 'permanently_failed' },
        { id: done.id, status: 'success' },
        { id: before.id, round: 2, mayHaveArrived: true },
      ]);
      expect(receiver.requests).toHaveLength(4);
    }),
  );

  test(
    'a raw start under the id of an order that was placed posts nothing',
    withDatabase(async ({ stack, postgres }) => {
      const restore = await postgres.backUp();
      const receiver = await startReceiver(() => ORDER);
      const start = { workflowId: 'order-1', taskQueue: stack.taskQueue, args: [{ url: receiver.url, body: '{}' }] };
      await stack.temporal.workflow.execute('orderSubmission', start);
      await stack.maintain('order-1');
      await restore();
      expect((await stack.temporal.workflow.execute('orderSubmission', start)).status).toBe('success');
      expect(receiver.requests).toHaveLength(1);
    }),
  );
});
