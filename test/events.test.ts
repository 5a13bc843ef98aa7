import { randomUUID } from 'node:crypto';
import { describe, expect, inject, test } from 'vitest';
import { createDatabase } from './support/postgres';
import { startReceiver } from './support/receiver';
import { ENDPOINTS } from './support/rest';
import { startStack, useStack } from './support/stack';
import { until } from './support/until';

const EVENTS = '/v1/events';
const since = new Date(0).toISOString();
const stack = useStack(async () => ({ databaseUrl: await createDatabase(inject('postgresUrl')) }));
const publish = (event) => stack.api('POST', EVENTS, { eventType: 'paid', payload: {}, ...event });
const read = async (id) => (await stack.api('GET', `${EVENTS}/${id}`)).body;

/** Each returns the event's id, or throws with the error's code. */
const WAYS = {
  async REST(event) {
    const { body } = await publish(event);
    return body.code ? Promise.reject(body) : body.id;
  },
  'the SDK': async (event) => (await stack.client.publish(event)).id,
  async 'a REST batch'(event) {
    const { body } = await stack.api('POST', `${EVENTS}/batch`, { events: [event] });
    return body.code ? Promise.reject(body) : body.ids[0];
  },
  publishMany: async (event) => (await stack.client.publishMany([event])).ids[0],
};

describe.concurrent('an event', () => {
  test.each([
    [['order.*'], ['order.paid', 'order.line.added']],
    [['*'], ['order.paid', 'order.line.added', 'order', 'orders.paid']],
    [['order'], ['order']],
    [[], []],
  ])('goes to an endpoint with %j if it is one of %j', async (eventTypes, expected) => {
    const { account } = await stack.createEndpoint({ url: (await startReceiver()).url, eventTypes });
    const taken = [];
    for (const eventType of ['order.paid', 'order.line.added', 'order', 'orders.paid'])
      if ((await publish({ account, eventType })).body.deliveries.length > 0) taken.push(eventType);
    expect(taken).toEqual(expected);
  });

  test.each(['order*', '*.paid', 'a.*.b', '.*', '**'])('cannot be subscribed to as %s', async (pattern) => {
    const { body } = await stack.api('POST', ENDPOINTS, {
      account: 'a',
      url: 'https://shop.example',
      eventTypes: [pattern],
    });
    expect(body.detail).toMatch(/^eventTypes\.0: may use \* only/);
  });

  test('that no endpoint takes is stored and listed', async () => {
    const account = randomUUID();
    const { id } = (await publish({ account, reference: 'r', payload: 'kept' })).body;
    await publish({ account, eventType: 'other' });
    const list = async (query) => (await stack.api('GET', `${EVENTS}?account=${account}&${query}`)).body.data;
    expect(await list('eventType=paid&reference=r')).toMatchObject([{ id, recipientCount: 0 }]);
    expect([(await list('')).length, (await list(`until=${since}`)).length]).toEqual([2, 0]);
    expect(await read(id)).toMatchObject({ body: '"kept"', deliveries: [] });
    expect((await stack.cli(['events', 'show', id])).stdout).toContain('No endpoint took it.');
    expect((await stack.cli(['events', 'list', '--account', account])).stdout).toContain(id);
  });

  test.each(Object.keys(WAYS).flatMap((way) => [0, 2].map((count) => [way, count])))(
    'first published through %s to %i endpoints keeps its first answer, and a conflict sends nothing',
    async (way, count) => {
      const receiver = await startReceiver();
      const event = { account: randomUUID(), eventType: 'paid', payload: 1, idempotencyKey: 'k' };
      const addEndpoint = () => stack.createEndpoint({ account: event.account, url: receiver.url });
      for (let n = 0; n < count; n++) await addEndpoint();
      const id = await WAYS[way](event);
      await addEndpoint();
      for (const again of Object.values(WAYS)) {
        for (const other of [{ payload: 2 }, { eventType: 'sent' }])
          await expect(again({ ...event, ...other })).rejects.toMatchObject({ code: 'idempotency_conflict' });
        expect(await again(event)).toBe(id);
      }
      const { deliveries } = await read(id);
      for (const delivery of deliveries) await stack.reaches(delivery.id, 'success');
      expect([deliveries.length, receiver.requests.length]).toEqual([count, count]);
    },
  );

  test('is pruned with the deliveries', async () => {
    const own = await startStack({ retentionMs: 1 });
    await own.api('POST', EVENTS, { account: 'a', eventType: 'paid', payload: {} });
    await own.maintain();
    expect((await own.api('GET', EVENTS)).body.data).toEqual([]);
    await own.stop();
  });
});

describe.concurrent('a replay', () => {
  test('sends an endpoint what it subscribes to and missed, in order, and only once', async () => {
    const receiver = await startReceiver();
    const account = randomUUID();
    const events = [0, 1, 2, 3, 4].map((payload) => ({
      account,
      eventType: payload === 2 ? 'other' : 'paid',
      payload,
      orderingKey: 'k',
      idempotencyKey: `k${payload}`,
    }));
    const { ids } = await stack.client.publishMany(events);
    await publish({ account: 'somebody else' });
    const { id: endpointId } = await stack.createEndpoint({ account, url: receiver.url, eventTypes: ['paid'] });
    await publish({ account, payload: 'live' });
    await until(() => receiver.requests.length === 1);
    const replay = async (more = {}) =>
      (await stack.api('POST', `${ENDPOINTS}/${endpointId}/replay`, { since, ...more })).body;
    expect(await replay({ dryRun: true })).toEqual({ jobId: null, matched: 4 });

    const { stdout } = await stack.cli(['endpoints', 'replay', endpointId, '--since', '1h', '--json']);
    const job = JSON.parse(stdout);
    expect(job).toMatchObject({ type: 'eventReplay', status: 'completed', matched: 4, retried: 4 });
    await until(() => receiver.requests.length === 5);
    expect(receiver.requests.map(({ body }) => body).slice(1)).toEqual(['0', '1', '3', '4']);
    expect((await read(ids[0])).deliveries).toMatchObject([{ endpointId, isReplay: true }]);
    expect((await publish(events[0])).body.deliveries).toEqual([]);
    expect((await replay({ dryRun: true })).matched).toBe(0);
    expect((await stack.api('GET', `/v1/jobs?account=${account}`)).body.data).toMatchObject([
      { ...job, waiting: expect.any(Number) },
    ]);
  });

  test('is refused for an inactive endpoint', async () => {
    const { id } = await stack.createEndpoint({ url: 'https://shop.example', active: false });
    expect((await stack.api('POST', `${ENDPOINTS}/${id}/replay`, { since })).body.code).toBe('invalid_state');
  });
});
