import { randomUUID } from 'node:crypto';
import { describe, expect, test } from 'vitest';
import { ORDER, respond, startReceiver } from './support/receiver';
import { DELIVERIES, restClient } from './support/rest';
import { startStack, useStack } from './support/stack';
import { until } from './support/until';

const stack = useStack();

/** As Temporal does when its retention ends. */
async function forget(workflowId) {
  await stack.temporal.workflow.getHandle(workflowId).result();
  await stack.temporal.workflowService.deleteWorkflowExecution({
    namespace: 'default',
    workflowExecution: { workflowId },
  });
  await until(
    () =>
      stack.temporal.workflow
        .getHandle(workflowId)
        .describe()
        .then(
          () => false,
          () => true,
        ),
    110_000,
  );
}

describe.concurrent('an idempotency key', () => {
  test('gives one id and one request through the SDK, the body and the header, even at once', async () => {
    const receiver = await startReceiver();
    const request = { url: receiver.url, payload: { n: 1 }, idempotencyKey: 'k' };
    const ids = await Promise.all([
      ...Array.from({ length: 5 }, () => stack.send(request)),
      stack.client.send(request).then(({ id }) => id),
      stack
        .api('POST', DELIVERIES, { url: receiver.url, payload: { n: 1 } }, { 'Idempotency-Key': 'k' })
        .then(({ body }) => body.id),
    ]);
    expect(new Set(ids).size).toBe(1);
    await stack.client.result(ids[0]);
    expect(await stack.send(request)).toBe(ids[0]);
    expect(receiver.requests).toHaveLength(1);

    const other = { ...request, payload: { n: 2 } };
    expect(await stack.api('POST', DELIVERIES, other)).toMatchObject({
      status: 409,
      body: { code: 'idempotency_conflict' },
    });
    await expect(stack.client.send(other)).rejects.toMatchObject({ code: 'idempotency_conflict' });
  });

  test('is its own for each kind, account and destination', async () => {
    const { url } = await startReceiver(() => ORDER);
    const request = { url, payload: {}, idempotencyKey: 'k' };
    const ids = [
      await stack.send(request),
      await stack.send({ ...request, account: 'a' }),
      await stack.send({ ...request, url: `${url}/b` }),
      (await stack.client.submit(request)).id,
    ];
    expect(new Set(ids).size).toBe(4);
  });

  test('still holds, and the delivery is still read and retried, once Temporal has forgotten the run', async () => {
    const receiver = await startReceiver(() => ORDER);
    const request = { url: receiver.url, payload: {}, idempotencyKey: 'k' };
    const [webhook, order] = [await stack.send(request), await stack.client.submit(request)];
    await Promise.all([forget(webhook), forget(order.id)]);

    expect(await stack.client.status(order.id)).toEqual(order);
    expect(await stack.api('POST', '/v1/submissions', request)).toMatchObject({ status: 200, body: order });
    expect((await stack.api('POST', DELIVERIES, { ...request, payload: 2 })).status).toBe(409);
    expect(await stack.client.submit(request)).toEqual(order);
    expect(receiver.requests).toHaveLength(2);

    await stack.client.retry(webhook);
    expect(await stack.client.result(webhook)).toMatchObject({ status: 'success', round: 2 });
  });
});

describe.concurrent('the API', () => {
  test('lists newest first, by each filter, page by page, without bodies and attempts', async () => {
    const receiver = await startReceiver(({ path }) => (path === '/bad' ? 500 : 200));
    const account = randomUUID();
    const ids = [];
    for (let n = 0; n < 5; n++) {
      const url = receiver.url + (n % 2 ? '/bad' : '');
      ids.unshift(
        await stack.send({ url, account, maxAttempts: 1, eventType: `type ${n % 3}`, reference: `ref&${n}` }),
      );
      await stack.client.result(ids[0]);
    }
    const list = async (query) =>
      (await stack.api('GET', `${DELIVERIES}?${new URLSearchParams({ account, ...query })}`)).body;
    const idsOf = async (query) => (await list(query)).data.map(({ id }) => id);

    const first = await list({ limit: 3 });
    const second = await list({ limit: 3, cursor: first.nextCursor });
    expect([...first.data, ...second.data].map(({ id }) => id)).toEqual(ids);
    expect(second.nextCursor).toBeNull();
    expect(first.data[0]).toEqual(await stack.client.status(ids[0]));
    expect(await idsOf({ status: 'permanently_failed,failed' })).toEqual([ids[1], ids[3]]);
    expect(await idsOf({ eventType: 'type 1' })).toEqual([ids[0], ids[3]]);
    expect(await idsOf({ reference: 'ref&2' })).toEqual([ids[2]]);
    expect(await idsOf({ kind: 'submission' })).toEqual([]);
    expect(await idsOf({ since: first.data[2].createdAt, until: first.data[0].createdAt })).toEqual([ids[1], ids[2]]);
  });

  test('answers a submission with 202 and the record so far after waitMs', async () => {
    const receiver = await startReceiver(() => 'hold');
    const answer = await stack.api('POST', '/v1/submissions?waitMs=100', { url: receiver.url, payload: [1] });
    expect(answer).toMatchObject({
      status: 202,
      body: { kind: 'submission', status: 'pending', body: '[1]', attempts: [] },
    });
    respond(await until(() => receiver.requests[0]), ORDER);
    expect((await stack.reaches(answer.body.id, 'success')).result).toEqual({
      orderId: 'A-1',
      statusCode: 200,
      body: ORDER.body,
    });
  });

  test('has the record from the moment that the send was answered, even with no worker', async () => {
    const idle = await startStack();
    await idle.stopWorker();
    const id = await idle.send({ url: 'http://127.0.0.1:1/', payload: { a: 1 }, policy: 'tokencashflow' });
    expect(await idle.read(id)).toMatchObject({
      id,
      status: 'pending',
      policy: 'tokencashflow',
      body: '{"a":1}',
      attempts: [],
    });
    const order = await idle.client.submit({ url: 'http://127.0.0.1:1/', payload: {} }, { waitMs: 10 });
    expect(order).toMatchObject({ id: (await idle.read(order.id)).id, status: 'pending', maxAttempts: 4 });
    expect(await idle.api('GET', '/readyz')).toMatchObject({ status: 503, body: { code: 'worker_unavailable' } });
    await idle.stop();
  });

  test('answers 503 with Retry-After past its limit of requests in flight, and stays healthy', async () => {
    const small = await startStack({ api: { maxInFlight: 2 } });
    const receiver = await startReceiver(() => 'hold');
    const waiting = [1, 2].map(() => small.api('POST', '/v1/submissions', { url: receiver.url, payload: {} }));
    await until(() => receiver.requests.length === 2);
    const refused = await small.api('POST', DELIVERIES, { url: receiver.url, payload: {} });
    expect([refused.status, refused.body.code, refused.headers.get('retry-after')]).toEqual([503, 'overloaded', '1']);
    expect((await small.api('GET', '/healthz')).status).toBe(200);
    for (const request of receiver.requests) respond(request, ORDER);
    await Promise.all(waiting);
    expect((await small.api('GET', DELIVERIES)).body.data).toHaveLength(2);
    await small.stop();
  });

  test('needs no key for its probes and its description, which covers the routes', async () => {
    const anyone = restClient(stack.url, '');
    expect([(await anyone('GET', '/healthz')).status, (await anyone('GET', '/readyz')).status]).toEqual([200, 200]);
    const { openapi, paths, components } = (await anyone('GET', '/openapi.json')).body;
    expect(openapi).toBe('3.1.0');
    const send = paths[DELIVERIES].post;
    expect(send.requestBody.content['application/json'].schema).toEqual({ $ref: '#/components/schemas/SendRequest' });
    expect(Object.keys(components.schemas.SendRequest.properties)).toContain('idempotencyKey');
    expect(send.responses.default.content).toHaveProperty(['application/problem+json']);
    expect(paths[DELIVERIES].get.parameters.map(({ name }) => name)).toEqual(
      expect.arrayContaining(['status', 'limit', 'cursor']),
    );
    expect(Object.keys(paths).filter((path) => !/^\/(v1\/|healthz|readyz|metrics)/.test(path))).toEqual([]);
  });

  test('names every operation, and the schema of every body, for generated clients', async () => {
    const { paths, components } = (await stack.api('GET', '/openapi.json')).body;
    const operations = Object.entries(paths).flatMap(([path, methods]) =>
      path.startsWith('/v1') ? Object.values(methods) : [],
    );
    expect(new Set(operations.map(({ operationId }) => operationId).filter(Boolean)).size).toBe(operations.length);
    for (const { operationId, requestBody, responses } of operations) {
      const { 204: _, ...answers } = responses;
      for (const { content } of [requestBody, ...Object.values(answers)].filter(Boolean)) {
        const [{ schema }] = Object.values(content);
        const name = (schema.anyOf?.[0] ?? schema).$ref?.split('/').at(-1);
        expect(components.schemas[name], operationId).toMatchObject({ type: 'object' });
      }
    }
    expect(components.schemas.ListDeliveriesResponse.properties.data.items.$ref).toMatch(/DeliveryState$/);
  });

  test('lists the policies with their waits', async () => {
    const { data } = (await stack.api('GET', '/v1/policies')).body;
    expect(data).toHaveLength(6);
    expect(data).toContainEqual(expect.objectContaining({ name: 'simpler-submit', waitsMs: [1000, 2000, 3000] }));
  });

  test('counts attempts, their duration and lateness, and the backlog for Prometheus', async () => {
    const own = await startStack();
    const receiver = await startReceiver(({ path }) => (path === '/bad' ? 500 : 200));
    await own.reaches(await own.send({ url: receiver.url }), 'success');
    await own.reaches(await own.send({ url: `${receiver.url}/bad`, policy: 'tokencashflow' }), 'failed');
    expect((await own.api('GET', '/metrics')).text.split('\n')).toEqual(
      expect.arrayContaining([
        'postrider_attempts_total{kind="webhook",outcome="success"} 1',
        'postrider_attempts_total{kind="webhook",outcome="retry"} 1',
        'postrider_attempt_duration_seconds_count{kind="webhook"} 2',
        'postrider_attempt_lateness_seconds_count{kind="webhook"} 2',
        'postrider_backlog{status="failed"} 1',
      ]),
    );
    await own.stop();
  });
});
