// A delivery from a batch is like any other, so these run for both.
import { randomUUID } from 'node:crypto';
import { setTimeout } from 'node:timers/promises';
import { Webhook } from 'standardwebhooks';
import { describe, expect, test } from 'vitest';
import { verify } from '../src/http/verify';
import { inTurn, respond, startReceiver } from './support/receiver';
import { DELIVERIES, ENDPOINTS } from './support/rest';
import { PATIENT, QUICK, useStack } from './support/stack';
import { until } from './support/until';
import { waitsFor } from './support/waiting';

const stack = useStack();
const soon = (ms) => new Date(Date.now() + ms).toISOString();
const asText = (request) => (typeof request === 'string' ? request : JSON.stringify({ payload: {}, ...request }));

async function post(path, text) {
  const { status, body } = await stack.api('POST', path, text);
  if (status !== 202) throw Object.assign(new Error(body.detail), body);
  return body;
}

/** Each takes requests, as objects or as JSON text, and returns their ids. */
const WAYS = {
  async 'single sends'(...requests) {
    const ids = [];
    for (const request of requests) ids.push((await post(DELIVERIES, asText(request))).id);
    return ids;
  },
  'a batch': async (...requests) => (await post(`${DELIVERIES}/batch`, `{"deliveries":[${requests.map(asText)}]}`)).ids,
};

describe.concurrent.each(Object.keys(WAYS))('a webhook from %s', (way) => {
  const send = WAYS[way];
  const allReach = (ids, status) => Promise.all(ids.map((id) => stack.reaches(id, status)));
  async function endpointWith(behaviour, settings = {}) {
    const receiver = await startReceiver(behaviour);
    const { id: endpointId, secret, account } = await stack.createEndpoint({ url: receiver.url, ...settings });
    const change = (patch) => stack.api('PATCH', `${ENDPOINTS}/${endpointId}`, patch);
    return { receiver, endpointId, secret, account, change };
  }

  test('is signed, has its headers and its exact bytes, and is in the log', async () => {
    const { receiver, endpointId, secret, account } = await endpointWith(() => 200, {
      policy: 'simpler-webhook',
      headers: { 'X-Key': 'k' },
    });
    const payload = '{"2": 12345678901234567890, "1":[1.0,"\\u00e9\\"}],"], "payload":{}}';
    const [, id] = await send(
      { endpointId },
      `{"endpointId":"${endpointId}", "payload" : ${payload}, "reference":"r"}`,
    );
    expect(await stack.client.result(id)).toMatchObject({
      status: 'success',
      account,
      reference: 'r',
      attemptCount: 1,
    });
    const { body, headers } = receiver.requests.find((request) => request.id === id);
    expect([body, headers['x-key'], headers['idempotency-key']]).toEqual([payload, 'k', id]);
    new Webhook(secret).verify(body, headers);
    verify(body, headers, secret, { signature: 'simpler-webhook' });
    expect(await stack.read(id)).toMatchObject({ body: payload, attempts: [{ number: 1, statusCode: 200 }] });
  });

  test('follows its schedule, fails for good, and tells a 410 to its endpoint', async () => {
    const { endpointId } = await endpointWith(
      ({ body, count }) => ({ flaky: count > 1 ? 200 : 500, down: 500, gone: 410 })[body],
      { policy: QUICK },
    );
    const [flaky, down] = await send(...['flaky', 'down'].map((body) => ({ endpointId, body, payload: undefined })));
    expect(await stack.client.result(flaky)).toMatchObject({ status: 'success', attemptCount: 2 });
    expect(await stack.client.result(down)).toMatchObject({ reason: 'exhausted', attemptCount: 3 });
    await send({ endpointId, body: 'gone', payload: undefined });
    await until(async () => (await stack.api('GET', `${ENDPOINTS}/${endpointId}`)).body.active === false);
  });

  test('keeps to maxConcurrency', async () => {
    const counts = { now: 0, most: 0 };
    const { receiver, endpointId } = await endpointWith(
      async () => {
        counts.most = Math.max(counts.most, ++counts.now);
        await setTimeout(30);
        counts.now--;
        return 200;
      },
      { maxConcurrency: 2 },
    );
    await allReach(await send(...Array(12).fill({ endpointId })), 'success');
    expect([counts.most <= 2, receiver.requests.length]).toEqual([true, 12]);
  });

  test('keeps to a rate limit, says so, and goes when it is lifted', async () => {
    const { receiver, endpointId, change } = await endpointWith(() => 200, { rateLimit: 0.001 });
    const ids = await send(...Array(4).fill({ endpointId }));
    await waitsFor(stack, ids.at(-1), 'rate_limit');
    await until(() => receiver.requests.length === 1);
    await change({ rateLimit: null });
    await allReach(ids, 'success');
    expect(receiver.requests).toHaveLength(4);
  });

  test('keeps the order of its key past a failure', async () => {
    const { receiver, endpointId } = await endpointWith(
      ({ body, count }) => (body === '2' && count === 1 ? 500 : 200),
      { policy: QUICK },
    );
    await allReach(
      await send(...[0, 1, 2, 3, 4].map((payload) => ({ endpointId, payload, orderingKey: 'k' }))),
      'success',
    );
    expect(receiver.requests.map(({ body }) => body).join('')).toBe('012234');
  });

  test('is sent once for its key, whichever way it is repeated, and conflicts with another body', async () => {
    const { receiver, endpointId } = await endpointWith(() => 'hold');
    const request = { endpointId, payload: 1, idempotencyKey: randomUUID() };
    const [id, again] = await send(request, request);
    const held = await until(() => receiver.requests[0]);
    const repeats = [
      again,
      ...(await WAYS['a batch'](request)),
      await stack.send(request),
      (await stack.client.send(request)).id,
    ];
    expect(repeats).toEqual([id, id, id, id]);
    await expect(send({ ...request, payload: 2 })).rejects.toMatchObject({ code: 'idempotency_conflict' });
    respond(held, 200);
    await stack.temporal.workflow.getHandle(id).result();
    expect(receiver.requests).toHaveLength(1);
  });

  test('takes a retry after its success, but not one that races with it', async () => {
    const { receiver, endpointId } = await endpointWith(inTurn('hold', 200));
    const [id] = await send({ endpointId });
    const held = await until(() => receiver.requests[0]);
    await stack.api('POST', `${DELIVERIES}/${id}/retry`);
    respond(held, 200);
    expect(await stack.temporal.workflow.getHandle(id).result()).toMatchObject({ status: 'success', round: 1 });
    await stack.client.retry(id);
    expect(await stack.client.result(id)).toMatchObject({ status: 'success', round: 2 });
    expect(receiver.requests).toHaveLength(2);
  });

  test.each([
    [200, 'success'],
    [500, 'cancelled'],
  ])('that is cancelled amid a request which ends in %i is %s', async (answer, status) => {
    const { receiver, endpointId } = await endpointWith(() => 'hold', { policy: PATIENT });
    const [id] = await send({ endpointId });
    const held = await until(() => receiver.requests[0]);
    await stack.client.cancel(id);
    respond(held, answer);
    expect(await stack.client.result(id)).toMatchObject({ status, attemptCount: 1 });
  });

  test('can be cancelled in line, and fails there when its endpoint is deactivated', async () => {
    const { endpointId, change } = await endpointWith(() => 200, { rateLimit: 0.001 });
    await allReach(await send({ endpointId }), 'success');
    const [first, second, cancelled] = await send(...Array(3).fill({ endpointId }));
    await waitsFor(stack, cancelled, 'rate_limit');
    await stack.api('POST', `${DELIVERIES}/${cancelled}/cancel`);
    await stack.reaches(cancelled, 'cancelled');
    await change({ active: false });
    const refused = await allReach([first, second, ...(await send({ endpointId }))], 'permanently_failed');
    expect(refused.map(({ reason }) => reason)).toEqual(Array(3).fill('endpoint_inactive'));
  });

  test('waits for deliverAt, and expires before an attempt or in line', async () => {
    const { receiver, endpointId } = await endpointWith(() => 200, { rateLimit: 0.001 });
    await allReach(await send({ endpointId }), 'success');
    const deliverAt = soon(1500);
    const { url } = receiver;
    const [later, ...expiring] = await send(
      { url, deliverAt },
      { url, expiresAt: soon(-1) },
      { endpointId },
      { endpointId, expiresAt: soon(2000) },
    );
    expect((await stack.reaches(later, 'success')).attempts[0].startedAt >= deliverAt).toBe(true);
    for (const id of [expiring[0], expiring[2]])
      expect(await stack.client.result(id)).toMatchObject({ reason: 'expired', attemptCount: 0 });
  });

  test('notifies its caller', async () => {
    const listener = await stack.temporal.workflow.start('listener', { workflowId: randomUUID(), taskQueue: 'nobody' });
    await send({ url: (await startReceiver()).url, notify: { workflowId: listener.workflowId, signal: 'settled' } });
    const signal = await until(async () =>
      (await stack.history(listener.workflowId)).find((event) => event.workflowExecutionSignaledEventAttributes),
    );
    expect(signal.workflowExecutionSignaledEventAttributes.signalName).toBe('settled');
  });
});
