import { setTimeout } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { DestinationLimits } from '../src/http/destination-limits';
import { timersIn } from './support/history';
import { ORDER, respond, startReceiver } from './support/receiver';
import { ENDPOINTS } from './support/rest';
import { PATIENT, startStack, useStack } from './support/stack';
import { until } from './support/until';

const stack = useStack();
const sendMany = (through, count, request) => Promise.all(Array.from({ length: count }, () => through.send(request)));

/** Resolves once the delivery waits for its turn in an activity on the overflow queue. */
const waitsInOverflow = (id) =>
  until(async () => {
    const { raw } = await stack.temporal.workflow.getHandle(id).describe();
    return raw.pendingActivities.some(
      (activity) => activity.lastStartedTime && activity.activityOptions.taskQueue.name.endsWith('-overflow'),
    );
  });

/** An endpoint whose only turn is taken by a request that its receiver holds. */
async function busyEndpoint() {
  const receiver = await startReceiver(() => 'hold');
  const { id: endpointId } = await stack.createEndpoint({
    url: receiver.url,
    maxConcurrency: 1,
    policy: { ...PATIENT, timeoutMs: 100_000 },
  });
  await stack.send({ endpointId });
  const held = await until(() => receiver.requests[0]);
  const release = () => {
    receiver.behaviour = () => ORDER;
    respond(held, 200);
  };
  return { receiver, endpointId, release };
}

describe.concurrent('maxConcurrency', () => {
  test('is never exceeded, and waiting uses no attempt', async () => {
    let inFlight = 0;
    let most = 0;
    const receiver = await startReceiver(async () => {
      most = Math.max(most, ++inFlight);
      await until(() => most >= 3);
      await setTimeout(100);
      inFlight--;
      return 200;
    });
    const { id: endpointId } = await stack.createEndpoint({ url: receiver.url, maxConcurrency: 3, maxAttempts: 1 });
    for (const id of await sendMany(stack, 30, { endpointId }))
      expect((await stack.client.result(id)).status).toBe('success');
    expect([most, receiver.requests.length]).toEqual([3, 30]);
  });

  test('holds up no other endpoint, and a waiting submission keeps all its attempts', async () => {
    const { endpointId, release } = await busyEndpoint();
    const { id } = await stack.client.submit({ endpointId, payload: {} }, { waitMs: 0 });
    await waitsInOverflow(id);
    await stack.reaches(await stack.send({ url: (await startReceiver()).url }), 'success');
    expect(await stack.read(id)).toMatchObject({ status: 'pending', attemptCount: 0 });
    release();
    expect(await stack.client.result(id)).toMatchObject({ status: 'success', attemptCount: 1, mayHaveArrived: false });
  });

  test('lets cancel, retry and deactivation work during the wait', async () => {
    const { receiver, endpointId, release } = await busyEndpoint();
    const [cancelled, retried] = await sendMany(stack, 2, { endpointId });
    await Promise.all([cancelled, retried].map(waitsInOverflow));
    await stack.client.cancel(cancelled);
    await stack.client.retry(retried);
    await stack.reaches(cancelled, 'cancelled');
    await stack.reaches(retried, 'pending', 2);
    await stack.api('PATCH', `${ENDPOINTS}/${endpointId}`, { active: false });
    expect(await stack.reaches(retried, 'permanently_failed')).toMatchObject({
      reason: 'endpoint_inactive',
      attempts: [],
    });
    release();
    await stack.reaches(receiver.requests[0].id, 'success');
    expect(receiver.requests).toHaveLength(1);
  });

  test('sends a destination its first 1,000 waiters to the overflow queue, and the rest to sleep', async () => {
    const limits = new DestinationLimits();
    const stop = new AbortController();
    const acquire = (key, lane) => limits.acquire(key, 1, lane, AbortSignal.any([stop.signal]));
    await acquire('dead', 'local');
    expect(await acquire('dead', 'local')).toEqual({ lane: 'overflow', crowded: false });
    const waiters = Array.from({ length: 1000 }, () => acquire('dead', 'overflow'));
    expect(await acquire('dead', 'overflow')).toEqual({ lane: 'overflow', crowded: true });
    expect(await acquire('healthy', 'local')).toMatchObject({ waited: false });
    stop.abort();
    expect((await Promise.all(waiters)).every((refusal) => refusal.crowded === false)).toBe(true);
  });
});

describe('rateLimit', () => {
  test('spaces out the requests of two workers together, and waiting uses no attempt', async () => {
    const other = await startStack({
      taskQueue: stack.taskQueue,
      databaseUrl: stack.databaseUrl,
      shutdownGraceMs: 30_000,
    });
    const receiver = await startReceiver();
    const { id: endpointId } = await stack.createEndpoint({ url: receiver.url, rateLimit: 10, maxAttempts: 1 });
    const began = performance.now();
    const ids = await Promise.all([stack, other].map((through) => sendMany(through, 20, { endpointId })));
    for (const id of ids.flat()) await stack.reaches(id, 'success');
    expect(receiver.requests).toHaveLength(40);
    // Only that none is early. How close it keeps to the rate is a matter for the benchmark.
    for (const [n, { at }] of receiver.requests.entries()) expect(at - began).toBeGreaterThanOrEqual(n * 100 - 5);
    await other.stop();
  });

  test('waits on a named timer, which a cancel ends', async () => {
    const receiver = await startReceiver();
    const { id: endpointId } = await stack.createEndpoint({ url: receiver.url, rateLimit: 0.001 });
    await stack.reaches(await stack.send({ endpointId }), 'success');
    const id = await stack.send({ endpointId });
    expect((await until(async () => timersIn(await stack.history(id))[0])).summary).toBe(
      'wait for the rate limit before attempt 1',
    );
    await stack.client.cancel(id);
    expect(await stack.client.result(id)).toMatchObject({ status: 'cancelled', attemptCount: 0 });
  });
});
