import { randomUUID } from 'node:crypto';
import { Webhook } from 'standardwebhooks';
import { describe, expect, test } from 'vitest';
import { inTurn, ORDER, respond, startReceiver } from './support/receiver';
import { DELIVERIES, ENDPOINTS } from './support/rest';
import { PATIENT, QUICK, useStack } from './support/stack';
import { until } from './support/until';

const stack = useStack();
const patch = (id, changes) => stack.api('PATCH', `${ENDPOINTS}/${id}`, changes);
const supportWebhooks = (account, webhooksSupported) =>
  stack.api('PUT', `/v1/accounts/${account}`, { webhooksSupported });

describe.concurrent('an endpoint', () => {
  test('signs with its own secret, which is shown once, and sends its own login, headers and policy', async () => {
    const receiver = await startReceiver();
    const url = `http://shop:p%40ss@127.0.0.1:${receiver.port}/hooks`;
    const { secret, ...endpoint } = await stack.createEndpoint({
      url,
      headers: { 'X-Key': 'k1' },
      policy: 'tokencashflow',
      maxAttempts: 12,
    });
    expect(endpoint).toMatchObject({
      url: `${receiver.url}/hooks`,
      headerNames: ['X-Key'],
      active: true,
      eventTypes: null,
    });
    expect((await stack.api('GET', `${ENDPOINTS}/${endpoint.id}`)).body).toEqual(endpoint);

    const record = await stack.reaches(
      await stack.send({ endpointId: endpoint.id, headers: { 'x-key': 'other' } }),
      'success',
    );
    expect(record).toMatchObject({
      account: endpoint.account,
      url: endpoint.url,
      policy: 'tokencashflow',
      maxAttempts: 12,
    });
    const [{ body, headers }] = receiver.requests;
    expect(new Webhook(secret).verify(body, headers)).toEqual({});
    expect(headers).toMatchObject({ 'x-key': 'k1', authorization: `Basic ${btoa('shop:p@ss')}` });

    const listed = await stack.api('GET', `${ENDPOINTS}?account=${endpoint.account}`);
    expect(listed.body.data).toEqual([
      { ...endpoint, health: { successes: 1, failures: 0, meanDurationMs: record.attempts[0].durationMs } },
    ]);
  });

  test('can be upserted again and again, keeping its secret and staying inactive', async () => {
    const receiver = await startReceiver();
    const put = (extras = {}) =>
      stack.api('PUT', `${ENDPOINTS}/shop:1`, { account: 'upserted', url: receiver.url, ...extras });
    const created = await put({ maxAttempts: 2, headers: { A: '1' } });
    await patch('shop:1', { active: false });
    const replaced = await put();
    expect([created.status, replaced.status]).toEqual([201, 200]);
    expect(replaced.body).toMatchObject({ active: false, maxAttempts: null, headerNames: [] });
    expect(replaced.body).not.toHaveProperty('secret');
    expect((await put({ account: 'another' })).body.detail).toContain(
      'account: endpoint shop:1 belongs to another account',
    );
    expect((await put({ policy: 'hourly' })).body.detail).toContain('policy: there is no policy');

    await put({ active: true });
    const { id } = (await stack.api('POST', `${ENDPOINTS}/shop:1/test`)).body;
    expect(await stack.reaches(id, 'success')).toMatchObject({ eventType: 'postrider.test', maxAttempts: 1 });
    new Webhook(created.body.secret).verify(receiver.requests[0].body, receiver.requests[0].headers);
  });

  test('is read afresh for each attempt', async () => {
    const [old, moved] = [await startReceiver(() => 500), await startReceiver()];
    const endpoint = await stack.createEndpoint({ url: old.url, policy: PATIENT, headers: { 'X-Key': 'kept' } });
    const id = await stack.send({ endpointId: endpoint.id });
    await stack.reaches(id, 'failed');
    await patch(endpoint.id, { url: moved.url });
    await stack.client.retry(id);
    expect(await stack.reaches(id, 'success')).toMatchObject({
      url: moved.url,
      attempts: [{ url: old.url }, { url: moved.url }],
    });
    expect(moved.requests[0].headers['x-key']).toBe('kept');
  });

  test('takes submissions under simpler-submit, whatever its policy for webhooks', async () => {
    const receiver = await startReceiver(() => ORDER);
    const { id: endpointId, account } = await stack.createEndpoint({
      url: receiver.url,
      policy: 'opentiendas',
      maxAttempts: 9,
    });
    await supportWebhooks(account, false);
    expect(await stack.client.submit({ endpointId, payload: {} })).toMatchObject({
      status: 'success',
      policy: 'simpler-submit',
      maxAttempts: 4,
    });
  });

  test('whose named policy the worker has lost keeps its deliveries until that is mended', async () => {
    const receiver = await startReceiver();
    const { id: endpointId } = await stack.createEndpoint({ url: receiver.url });
    await stack.store.endpoints.save(endpointId, (stored) => ({
      ...stored,
      settings: { ...stored.settings, policy: 'retired' },
    }));
    const { id } = await stack.client.send({ endpointId, payload: {} });
    expect((await until(() => stack.store.log.find(id))).state.lastError).toContain('the policy "retired"');
    await patch(endpointId, { policy: null });
    expect((await stack.client.result(id)).status).toBe('success');
  });

  test('keeps its id from other accounts once it is deleted', async () => {
    const receiver = await startReceiver();
    const put = (account) => stack.api('PUT', `${ENDPOINTS}/reused`, { account, url: receiver.url });
    await put('first');
    await stack.api('DELETE', `${ENDPOINTS}/reused`);
    expect((await put('second')).body.detail).toContain('account: endpoint reused belongs to another account');
    expect((await put('first')).status).toBe(201);
    expect(
      (await stack.api('POST', DELIVERIES, { endpointId: 'reused', account: 'second', body: '' })).body.detail,
    ).toContain('account: is not');
  });
});

describe.concurrent('waiting and new deliveries fail at once, and can be retried later', () => {
  test.each([
    [
      'deactivated',
      'endpoint_inactive',
      ({ id }) => patch(id, { active: false }),
      ({ id }) => patch(id, { active: true }),
    ],
    [
      'deleted',
      'endpoint_inactive',
      ({ id }) => stack.api('DELETE', `${ENDPOINTS}/${id}`),
      ({ id, account, url }) => stack.api('PUT', `${ENDPOINTS}/${id}`, { account, url }),
    ],
    [
      'of an account without webhooks',
      'webhooks_unsupported',
      ({ account }) => supportWebhooks(account, false),
      ({ account }) => supportWebhooks(account, true),
    ],
  ])('when the endpoint is %s', async (_name, reason, turnOff, turnOn) => {
    const receiver = await startReceiver(() => 500);
    const endpoint = await stack.createEndpoint({ url: receiver.url, policy: PATIENT });
    const send = async (extras = {}) =>
      (await stack.client.send({ endpointId: endpoint.id, payload: {}, ...extras })).id;
    const deliverAt = new Date(Date.now() + 3_600_000).toISOString();
    const ids = [await send(), await send({ deliverAt })];
    await stack.reaches(ids[0], 'failed');

    await turnOff(endpoint);
    ids.push(await send(), await send({ deliverAt }));
    for (const id of ids) expect(await stack.client.result(id)).toMatchObject({ status: 'permanently_failed', reason });
    expect(receiver.requests).toHaveLength(1);

    await turnOn(endpoint);
    receiver.behaviour = () => 200;
    for (const id of ids) await stack.client.retry(id);
    for (const id of ids) expect((await stack.client.result(id)).status).toBe('success');
  });

  test('when the endpoint is deactivated during an attempt that then fails', async () => {
    const receiver = await startReceiver(() => 'hold');
    const endpoint = await stack.createEndpoint({ url: receiver.url, policy: PATIENT });
    const id = await stack.send({ endpointId: endpoint.id });
    const request = await until(() => receiver.requests[0]);
    await patch(endpoint.id, { active: false });
    respond(request, 500);
    expect(await stack.client.result(id)).toMatchObject({ reason: 'endpoint_inactive', attemptCount: 1 });
  });

  test('but a late signal does not harm an endpoint that is active', async () => {
    const receiver = await startReceiver(() => 500);
    const endpoint = await stack.createEndpoint({ url: receiver.url, policy: PATIENT });
    const id = await stack.send({ endpointId: endpoint.id });
    const before = await stack.reaches(id, 'failed');
    await stack.temporal.workflow.getHandle(id).signal('recheck');
    expect(await stack.client.status(id)).toMatchObject({ status: 'failed', nextAttemptAt: before.nextAttemptAt });
    expect(receiver.requests).toHaveLength(1);
  });

  test('when a 410 deactivates the endpoint, which only standard does', async () => {
    const receiver = await startReceiver(({ body }) => (body === 'gone' ? 410 : 500));
    const { id: endpointId } = await stack.createEndpoint({ url: receiver.url, policy: PATIENT });
    const waiting = await stack.send({ endpointId });
    await stack.client.result(await stack.send({ endpointId, body: 'gone', policy: 'simpler-submit' }));
    await stack.reaches(await stack.send({ endpointId, body: 'gone', policy: 'tokencashflow' }), 'failed');
    expect((await stack.api('GET', `${ENDPOINTS}/${endpointId}`)).body.active).toBe(true);

    const gone = await stack.send({ endpointId, body: 'gone', policy: 'standard' });
    expect(await stack.client.result(gone)).toMatchObject({ reason: 'rejected', attemptCount: 1 });
    expect((await stack.client.result(waiting)).reason).toBe('endpoint_inactive');
    expect((await stack.api('GET', `${ENDPOINTS}/${endpointId}`)).body.active).toBe(false);
  });
});

describe.concurrent('an event', () => {
  test('reaches each subscribed endpoint with its own retries, once however it is repeated', async () => {
    const receiver = await startReceiver(inTurn(500, 200));
    const account = randomUUID();
    const add = async (path, extras) =>
      (await stack.createEndpoint({ account, url: receiver.url + path, policy: QUICK, ...extras })).id;
    const subscribed = [
      await add('/all'),
      await add('/paid', { eventTypes: ['paid'] }),
      await add('/both', { eventTypes: ['sent', 'paid'] }),
    ];
    const inactive = await add('/inactive', { active: false });
    await add('/sent', { eventTypes: ['sent'] });
    await add('/stranger', { account: 'stranger' });

    const event = { account, eventType: 'paid', reference: 'order-1', idempotencyKey: 'k' };
    const first = await stack.api('POST', '/v1/events', `{"payload":{"n":1.0},${JSON.stringify(event).slice(1)}`);
    const { deliveries } = first.body;
    expect(first.status).toBe(202);
    expect(deliveries.map(({ endpointId }) => endpointId).sort()).toEqual([...subscribed, inactive].sort());
    for (const { id, endpointId } of deliveries) {
      const outcome =
        endpointId === inactive ? { reason: 'endpoint_inactive' } : { status: 'success', attemptCount: 2 };
      expect(await stack.client.result(id)).toMatchObject({
        ...outcome,
        account,
        eventType: 'paid',
        reference: 'order-1',
      });
    }

    expect(await stack.client.publish({ ...event, body: '{"n":1.0}' })).toEqual(first.body);
    const flags = ['--account', account, '--event-type', 'paid', '--idempotency-key', 'k', '--json'];
    expect(JSON.parse((await stack.cli(['publish', ...flags], '{"n":1.0}\n')).stdout)).toEqual(first.body);
    expect(receiver.requests.map(({ body }) => body)).toEqual(Array(6).fill('{"n":1.0}'));
    await expect(stack.client.publish({ ...event, payload: 2 })).rejects.toMatchObject({
      code: 'idempotency_conflict',
    });
    await expect(stack.client.publish({ ...event, eventType: 'sent', body: '{"n":1.0}' })).rejects.toMatchObject({
      code: 'idempotency_conflict',
    });
  });

  test('for a single endpoint is the same delivery through REST and the SDK', async () => {
    const receiver = await startReceiver();
    const { id: endpointId, account } = await stack.createEndpoint({ url: receiver.url });
    const event = { account, eventType: 'paid', payload: {}, idempotencyKey: 'k' };
    const { body } = await stack.api('POST', '/v1/events', event);
    expect(body).toEqual({ id: expect.any(String), deliveries: [{ id: expect.any(String), endpointId }] });
    expect(await stack.client.publish(event)).toEqual(body);
    expect((await stack.api('POST', '/v1/events', { ...event, payload: 2 })).status).toBe(409);
    await stack.client.result(body.deliveries[0].id);
    expect(receiver.requests).toHaveLength(1);
  });

  test('reaches more endpoints than fit on its first page', async () => {
    const receiver = await startReceiver();
    const account = randomUUID();
    await Promise.all(
      Array.from({ length: 45 }, (_, n) => stack.createEndpoint({ account, url: `${receiver.url}/${n}` })),
    );
    const { deliveries } = await stack.client.publish({ account, eventType: 'paid', payload: {} });
    await until(() => receiver.requests.length >= 45);
    expect(receiver.requests.map(({ id }) => id).sort()).toEqual(deliveries.map(({ id }) => id).sort());
    expect(new Set(receiver.requests.map(({ path }) => path)).size).toBe(45);
  });

  test('for an account with no endpoints makes no delivery', async () => {
    expect(await stack.client.publish({ account: 'empty', eventType: 'paid', payload: {} })).toMatchObject({
      deliveries: [],
    });
  });
});
