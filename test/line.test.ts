import { setTimeout } from 'node:timers/promises';
import { describe, expect, inject, test, vi } from 'vitest';
import { timersIn } from './support/history';
import { createDatabase } from './support/postgres';
import { inTurn, respond, startReceiver } from './support/receiver';
import { DELIVERIES, ENDPOINTS } from './support/rest';
import { PATIENT, startStack, useStack } from './support/stack';
import { until } from './support/until';
import { busyEndpoint, queueUp, waitsFor } from './support/waiting';

const stack = useStack();
const sendMany = (through, count, request) => Promise.all(Array.from({ length: count }, () => through.send(request)));
const change = (endpointId, patch) => stack.api('PATCH', `${ENDPOINTS}/${endpointId}`, patch);
const lineOf = async (endpointId) => (await stack.api('GET', `${ENDPOINTS}/${endpointId}/line`)).body;
const idsAt = ({ requests }) => requests.map(({ id }) => id);
const allSucceed = (ids, through = stack) => Promise.all(ids.map((id) => through.reaches(id, 'success')));

/** An endpoint that has just used its one request of the next 1,000 s. */
async function pacedEndpoint(through = stack) {
  const receiver = await startReceiver();
  const { id: endpointId } = await through.createEndpoint({ url: receiver.url, rateLimit: 0.001 });
  await through.reaches(await through.send({ endpointId }), 'success');
  receiver.requests.length = 0;
  return { receiver, endpointId };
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
    await allSucceed(await sendMany(stack, 30, { endpointId }));
    expect([most, receiver.requests.length]).toEqual([3, 30]);
  });

  test('leaves those in line with no activity and no timer, and then sends them oldest first', async () => {
    const { receiver, endpointId, release } = await busyEndpoint(stack);
    const ids = await queueUp(stack, 5, { endpointId });
    const last = ids.at(-1);
    expect(await stack.client.status(last)).toMatchObject({ status: 'pending', waitingFor: 'concurrency' });
    const { raw } = await stack.temporal.workflow.getHandle(last).describe();
    expect([raw.pendingActivities, timersIn(await stack.history(last))]).toEqual([[], []]);
    expect(await lineOf(endpointId)).toMatchObject({ length: 5, behindKey: 0, waitingFor: 'concurrency' });
    const listed = (await stack.api('GET', `${DELIVERIES}?endpointId=${endpointId}`)).body.data;
    expect(listed.map(({ waitingFor }) => waitingFor)).toEqual([...ids.map(() => 'concurrency'), null]);
    const metrics = (await stack.api('GET', '/metrics')).text;
    expect(metrics).toContain(`postrider_line_length{destination="${endpointId}"} 5`);
    expect(metrics).toContain(`postrider_line_age_seconds{destination="${endpointId}"}`);
    expect((await stack.cli(['endpoints', 'line', endpointId])).stdout).toMatch(/in line +5/);

    release();
    expect((await allSucceed(ids)).map(({ waitingFor }) => waitingFor)).toEqual(ids.map(() => null));
    expect(idsAt(receiver).slice(1)).toEqual(ids);
    expect(await lineOf(endpointId)).toMatchObject({ length: 0, oldestSince: null, waitingFor: null });
  });

  test('holds up no other endpoint; an order goes before webhooks, and keeps all its attempts', async () => {
    const { receiver, endpointId, release } = await busyEndpoint(stack);
    const webhooks = await queueUp(stack, 2, { endpointId });
    const id = await stack.submit({ endpointId });
    await waitsFor(stack, id, 'concurrency');
    await stack.reaches(await stack.send({ url: (await startReceiver()).url }), 'success');
    release();
    expect(await stack.client.result(id)).toMatchObject({ status: 'success', attemptCount: 1, mayHaveArrived: false });
    await allSucceed(webhooks);
    expect(idsAt(receiver).slice(1)).toEqual([id, ...webhooks]);
  });

  test('lets cancel, retry, expiry and deactivation work during the wait', async () => {
    const { receiver, endpointId, release } = await busyEndpoint(stack);
    const [called, retried, behind] = await queueUp(stack, 3, { endpointId });
    const expiring = await stack.send({ endpointId, expiresAt: new Date(Date.now() + 1500).toISOString() });
    await stack.client.retry(retried);
    for (const id of [behind, called]) await stack.client.cancel(id);
    for (const id of [behind, called, expiring]) await stack.reaches(id, 'cancelled');
    await stack.reaches(retried, 'pending', 2);
    await change(endpointId, { active: false });
    const refused = await stack.reaches(retried, 'permanently_failed');
    expect(refused).toMatchObject({ reason: 'endpoint_inactive', attempts: [], waitingFor: null });
    release();
    await stack.reaches(receiver.requests[0].id, 'success');
    expect([receiver.requests.length, (await lineOf(endpointId)).length]).toEqual([1, 0]);
  });

  test.each([1, 4])('once raised, lets %i waiting go at once', async (count) => {
    const { receiver, endpointId, release } = await busyEndpoint(stack);
    const ids = await queueUp(stack, count, { endpointId });
    receiver.behaviour = () => 200;
    await change(endpointId, { maxConcurrency: 10 });
    await allSucceed(ids);
    expect((await stack.read(receiver.requests[0].id)).status).toBe('pending');
    release();
  });
});

describe.concurrent('rateLimit', () => {
  test('spaces out the requests of two workers together, and waiting uses no attempt', async () => {
    const first = await startStack({ databaseUrl: await createDatabase(inject('postgresUrl')) });
    const second = await startStack({ taskQueue: first.taskQueue, databaseUrl: first.databaseUrl });
    const receiver = await startReceiver();
    const { id: endpointId } = await first.createEndpoint({ url: receiver.url, rateLimit: 8, maxAttempts: 1 });
    const began = performance.now();
    const ids = await Promise.all([first, second].map((through) => sendMany(through, 20, { endpointId })));
    await allSucceed(ids.flat(), first);
    expect(receiver.requests).toHaveLength(40);
    // Only that none is early. How close it keeps to the rate is a matter for the benchmark.
    for (const [n, { at }] of receiver.requests.entries()) expect(at - began).toBeGreaterThanOrEqual(n * 125 - 5);
    await Promise.all([first.stop(), second.stop()]);
  });

  test('has one delivery sleep on a named timer, and a cancel hands that on', async () => {
    const { endpointId } = await pacedEndpoint();
    const [first, second] = await queueUp(stack, 2, { endpointId }, 'rate_limit');
    const timerOf = (id) => until(async () => timersIn(await stack.history(id))[0]);
    expect((await timerOf(first)).summary).toBe("wait for its endpoint's rate limit before attempt 1");
    expect(timersIn(await stack.history(second))).toEqual([]);
    await stack.client.cancel(first);
    expect(await stack.client.result(first)).toMatchObject({ status: 'cancelled', attemptCount: 0 });
    // The first one's time is free again, and not queued behind.
    expect((await timerOf(second)).ms).toBeLessThan(1_000_000);
  });

  test('owes nothing to a backlog that was deactivated and retried', async () => {
    const { endpointId } = await pacedEndpoint();
    const ids = await queueUp(stack, 4, { endpointId }, 'rate_limit');
    await change(endpointId, { active: false });
    for (const id of ids) await stack.reaches(id, 'permanently_failed');
    await change(endpointId, { active: true });
    const id = ids.at(-1);
    await stack.client.retry(id);
    expect(
      (await until(async () => timersIn(await stack.history(id)).find(({ summary }) => /rate/.test(summary)))).ms,
    ).toBeLessThan(1_000_000);
  });

  test('once removed, lets the rest go now', async () => {
    const { endpointId, receiver } = await pacedEndpoint();
    const ids = await queueUp(stack, 5, { endpointId }, 'rate_limit');
    await change(endpointId, { rateLimit: null });
    await allSucceed(ids);
    expect(receiver.requests).toHaveLength(5);
  });

  test('lets a test go next', async () => {
    const { endpointId, receiver } = await pacedEndpoint();
    const ids = await queueUp(stack, 3, { endpointId }, 'rate_limit');
    const { id } = (await stack.api('POST', `${ENDPOINTS}/${endpointId}/test`)).body;
    await waitsFor(stack, id, 'rate_limit');
    await change(endpointId, { rateLimit: 50, maxConcurrency: 1 });
    await allSucceed(ids);
    expect(idsAt(receiver)).toEqual([id, ...ids]);
  });
});

describe.concurrent('Retry-After', () => {
  const pause = (seconds, status = 429) => ({ status, headers: { 'retry-after': String(seconds) } });

  test.each([429, 503])('with a %i holds the whole destination, and uses no attempt of the others', async (status) => {
    const receiver = await startReceiver(() => (receiver.requests.length === 1 ? pause(3, status) : 200));
    const first = await stack.send({ url: receiver.url, policy: PATIENT });
    await stack.reaches(first, 'failed');
    const ids = await sendMany(stack, 4, { url: `${receiver.url}/?other`, maxAttempts: 1 });
    await allSucceed(ids);
    const [refused, ...later] = receiver.requests;
    for (const { at } of later) expect(at - refused.at).toBeGreaterThanOrEqual(2995);
  });

  test('holds for 10 minutes at most, says so, and ends with a new URL', async () => {
    const [receiver, moved] = [await startReceiver(() => pause(86_400)), await startReceiver()];
    const { id: endpointId } = await stack.createEndpoint({ url: receiver.url });
    await stack.reaches(await stack.send({ endpointId }), 'failed');
    const ids = await queueUp(stack, 2, { endpointId }, 'retry_after');
    const line = await lineOf(endpointId);
    expect(line).toMatchObject({ length: 2, waitingFor: 'retry_after' });
    expect(Date.parse(line.heldUntil)).toBeLessThanOrEqual(Date.now() + 600_000);
    await change(endpointId, { url: moved.url });
    await allSucceed(ids);
    expect(receiver.requests).toHaveLength(1);
  });

  test('holds nothing under a policy that does not honour it', async () => {
    const { url } = await startReceiver(({ body }) => (body === 'first' ? pause(600) : 200));
    await stack.reaches(await stack.send({ url, body: 'first', policy: 'tokencashflow' }), 'failed');
    expect((await stack.client.result(await stack.send({ url }))).status).toBe('success');
  });
});

describe.concurrent('a line recovers', () => {
  test('by the next maintenance from the termination of those that are called', async () => {
    const own = await startStack();
    const { receiver, endpointId } = await pacedEndpoint(own);
    const ids = await queueUp(own, 4, { endpointId }, 'rate_limit');
    const survivor = ids.pop();
    for (const id of ids) await own.temporal.workflow.getHandle(id).terminate();
    await own.api('PATCH', `${ENDPOINTS}/${endpointId}`, { rateLimit: null, maxConcurrency: 1 });
    await own.maintain();
    await own.reaches(survivor, 'success');
    expect(idsAt(receiver)).toEqual([survivor]);
    await own.stop();
  });

  test('by itself when the signal of a call fails', async () => {
    const own = await startStack();
    const { receiver, endpointId } = await pacedEndpoint(own);
    const ids = await queueUp(own, 3, { endpointId }, 'rate_limit');
    receiver.behaviour = inTurn('hold');
    await own.api('PATCH', `${ENDPOINTS}/${endpointId}`, { rateLimit: null, maxConcurrency: 1 });
    const held = await until(() => receiver.requests[0]);
    const signal = vi.spyOn(own.worker.admin.services.runs, 'signal').mockRejectedValueOnce(new Error('Lost.'));
    receiver.behaviour = () => 200;
    respond(held, 200);
    await allSucceed(ids, own);
    expect([signal.mock.settledResults[0].type, idsAt(receiver)]).toEqual(['rejected', ids]);
    await own.stop();
  });

  test('by the next maintenance when a restore has lost a delivery that waits for its call', async () => {
    const own = await startStack();
    const { endpointId, release } = await busyEndpoint(own);
    const [called, lost] = await queueUp(own, 2, { endpointId });
    await own.store.retention.deleteDeliveries([lost], Date.now() + 1000);
    release();
    await own.reaches(called, 'success');
    await own.maintain(lost);
    expect((await own.client.result(lost)).status).toBe('success');
    await own.stop();
  });

  test('with no call to Temporal for those that merely wait, or for failed orders that stay open', async () => {
    const own = await startStack({ retentionMs: 1000 });
    const { endpointId } = await pacedEndpoint(own);
    const [called, ...waiting] = await queueUp(own, 4, { endpointId }, 'rate_limit');
    const { id: order } = await own.client.submit({ url: (await startReceiver(() => 422)).url, payload: {} });
    const { state } = await own.store.log.find(order);
    await setTimeout(1000);
    await own.maintain(order);
    await own.store.log.lookAgainAt(state, Date.now() + 3_600_000);
    const overdue = await own.store.history.walk({ dueBefore: Date.now() + 1 }, { limit: 10 });
    const describe = vi.spyOn(own.worker.admin.services.runs, 'describe');
    await own.maintain();
    const asked = describe.mock.calls.map(([id]) => id).filter((id) => [called, order, ...waiting].includes(id));
    expect([overdue.data, asked]).toEqual([[], [called]]);
    await own.stop();
  });
});
