import { randomUUID } from 'node:crypto';
import { describe, expect, inject, test } from 'vitest';
import { createApi } from '../src';
import { createDatabase } from './support/postgres';
import { inTurn, startReceiver } from './support/receiver';
import { DELIVERIES, ENDPOINTS } from './support/rest';
import { PATIENT, useStack } from './support/stack';
import { until } from './support/until';

const stack = useStack(async () => ({ databaseUrl: await createDatabase(inject('postgresUrl')) }));
/** Loopback stands for the operator's own network, which merchants may not reach. */
const guarded = useStack({ merchantAllowNetworks: [], resolver: async () => [{ address: '127.0.0.1', family: 4 }] });
const url = 'https://shop.example/hooks';

async function unlocked(through, settings) {
  const endpoint = await through.createEndpoint({ locked: false, ...settings });
  const api = await through.tokenOf(endpoint.account, 'manage');
  return { ...endpoint, api, path: `${ENDPOINTS}/${endpoint.id}` };
}

describe.concurrent('a merchant', () => {
  test.each([
    { policy: 'opentiendas' },
    { maxAttempts: 100 },
    { maxConcurrency: 1000 },
    { locked: true },
    { policy: null },
  ])("cannot set %j, which is the operator's", async (field) => {
    const { api, path } = await unlocked(stack, { url });
    expect([
      (await api('PATCH', path, field)).status,
      (await api('POST', ENDPOINTS, { url, ...field })).status,
    ]).toEqual([403, 403]);
  });

  test('makes endpoints that are its own and unlocked, once for a key, and up to a limit', async () => {
    const account = randomUUID();
    const api = await stack.tokenOf(account, 'manage');
    const create = (fields = {}, key = 'k') =>
      api('POST', ENDPOINTS, { url, metadata: { team: 'a' }, ...fields }, { 'idempotency-key': key });
    const { body: first } = await create();
    expect(first).toMatchObject({ account, locked: false, merchantGuarded: true, metadata: { team: 'a' } });
    expect([(await create()).body, (await create({ url: `${url}/2` })).status]).toEqual([first, 409]);
    expect((await api('GET', `${ENDPOINTS}/${first.id}/secret`)).body).toEqual({ secret: first.secret });
    expect((await api('PATCH', `${ENDPOINTS}/${first.id}`, { account: 'another' })).status).toBe(404);
    for (let n = 1; n < 50; n++) await stack.createEndpoint({ account, url, locked: false });
    expect((await create({}, 'another')).body.detail).toMatch(/has 50 endpoints/);
    await stack.api('PATCH', `${ENDPOINTS}/${first.id}`, { locked: true });
    expect((await create()).status).toBe(403);
  });

  test("reaches neither the operator's network nor a connection that is open to it", async () => {
    const receiver = await startReceiver();
    const inside = `http://inside.example:${receiver.port}/`;
    const { id, api, path } = await unlocked(guarded, { url: inside });
    await guarded.reaches(await guarded.send({ endpointId: id }), 'success');
    await api('PATCH', path, { description: 'Any edit at all' });
    const made = (await api('POST', ENDPOINTS, { url: inside })).body;
    const { ids } = (await guarded.api('POST', `${DELIVERIES}/batch`, { deliveries: [{ endpointId: id, body: '' }] }))
      .body;
    const tests = [(await api('POST', `${path}/test`)).body.id, await guarded.submit({ endpointId: made.id }), ...ids];
    for (const each of tests) {
      const { reason, lastError } = await guarded.reaches(each, 'permanently_failed');
      expect([reason, lastError]).toEqual([
        'blocked_destination',
        'inside.example is not a public address. Use one that is.',
      ]);
    }
    // The operator's own edits lift the guard only by naming another server.
    expect((await guarded.api('PATCH', path, { url: `${inside}other`, locked: true })).body.merchantGuarded).toBe(true);
    expect((await guarded.api('PATCH', path, { url: receiver.url })).body.merchantGuarded).toBe(false);
    expect(receiver.requests).toHaveLength(1);
  });

  test("takes none of the operator's credentials to another server", async () => {
    const [first, second] = [await startReceiver(), await startReceiver()];
    const { id, api, path } = await unlocked(stack, {
      url: first.url.replace('//', '//me:password@'),
      headers: { 'X-Key': 'key' },
    });
    expect((await api('PATCH', path, { url: `${first.url}/moved` })).body).toMatchObject({
      hasBasicAuth: true,
      headerNames: ['X-Key'],
    });
    await api('PATCH', path, { url: second.url });
    await stack.reaches(await stack.send({ endpointId: id }), 'success');
    expect(Object.keys(second.requests[0].headers).filter((name) => /key|auth/.test(name))).toEqual([]);
  });

  test('is shown as the one who paused an endpoint, as a 410 is', async () => {
    const { id, api, path } = await unlocked(stack, { url: (await startReceiver(() => 410)).url });
    expect((await api('PATCH', path, { active: false })).body.deactivation.cause).toBe('merchant');
    expect((await api('PATCH', path, { active: true })).body.deactivation).toBeNull();
    await stack.send({ endpointId: id });
    expect((await until(async () => (await api('GET', path)).body.deactivation)).cause).toBe('gone');
  });

  test('of _operator gets no token to manage with', async () => {
    expect((await stack.api('POST', '/v1/accounts/_operator/tokens', { access: 'manage' })).body.detail).toMatch(
      /^access: cannot/,
    );
  });
});

describe.concurrent('a filter', () => {
  const BODIES = [
    '{"data":{"amount":150,"currency":"EUR"}}',
    '{"data":{"amount":5,"currency":"USD"}}',
    '{"data":{}}',
    'not JSON',
  ];

  test.each([
    [{ 'data.amount': { $gte: 100 } }, [0]],
    [{ 'data.currency': 'USD' }, [1]],
    [{ 'data.currency': { $ne: 'USD' } }, [0, 2]],
    [{ 'data.amount': { $exists: false } }, [2]],
    [{ $or: [{ 'data.currency': { $in: ['EUR'] } }, { 'data.amount': { $gt: 1, $lt: 10 } }] }, [0, 1]],
  ])('%j takes the bodies %j, as its preview and a replay do', async (filter, taken) => {
    const { account, api } = await unlocked(stack, { url, filter, active: false });
    const counts = [];
    for (const body of BODIES)
      counts.push((await stack.api('POST', '/v1/events', { account, eventType: 't', body })).body.deliveries.length);
    const expected = BODIES.map((_, n) => taken.includes(n));
    expect(counts.map(Boolean)).toEqual(expected);
    expect(
      (await api('POST', '/v1/events/preview', { filter })).body.data.map(({ matches }) => matches).reverse(),
    ).toEqual(expected);
    const late = (await api('POST', ENDPOINTS, { url, filter })).body;
    expect(
      (await api('POST', `${ENDPOINTS}/${late.id}/replay`, { since: new Date(0), dryRun: true })).body.matched,
    ).toBe(taken.length);
  });

  test.each([
    '{"a":{"$regex":"x"}}',
    '{"$where":"true"}',
    '{"a":{"b":1}}',
    '{"a":{}}',
    '{"__proto__":1}',
    '{"a.constructor":1}',
    '{"$or":[]}',
    '{"$or":[{"$or":[{"$or":[{"$or":[{"a":1}]}]}]}]}',
    `{"a":"${'x'.repeat(5000)}"}`,
    '[1]',
  ])('number %# is refused', async (filter) => {
    expect(
      (await stack.api('POST', ENDPOINTS, `{"account":"a","url":"${url}","filter":${filter}}`)).body.detail,
    ).toMatch(/^filter[.:]/);
  });
});

test("the catalogue's example is sent as it was written, and only where the token could choose the receiver", async () => {
  const receiver = await startReceiver();
  const example = '{"id": 12345678901234567890, "total": 1.0}';
  await stack.cli(['event-types', 'put', 'invoice.paid', '--description', 'Paid in full.', '--example', example]);
  const { account, api, path } = await unlocked(stack, { url: receiver.url });
  expect((await api('GET', '/v1/event-types')).body.data).toMatchObject([
    { name: 'invoice.paid', exampleText: example, example: { total: 1 } },
  ]);
  const asked = { eventType: 'invoice.paid' };
  expect(await stack.reaches((await api('POST', `${path}/test`, asked)).body.id, 'success')).toMatchObject(asked);
  expect(receiver.requests).toMatchObject([{ body: example, headers: { 'postrider-test': 'true' } }]);
  expect((await (await stack.tokenOf(account))('POST', `${path}/test`, asked)).status).toBe(403);
  await stack.api('PATCH', path, { locked: true });
  expect((await api('POST', `${path}/test`, asked)).status).toBe(403);
  expect((await stack.cli(['event-types', 'delete', 'invoice.paid'])).code).toBe(0);
  expect((await stack.api('POST', `${path}/test`, asked)).body.detail).toMatch(/^eventType: has no example/);
});

test.each([stack, guarded])('endpoints are found by state, and by search in any letter case', async (through) => {
  const account = randomUUID();
  const add = async (settings) => (await through.createEndpoint({ account, url, ...settings })).id;
  const [healthy, failing, inactive] = [
    await add({ description: 'CAFÉ 100%' }),
    await add({ url: `${url}?Shop=7` }),
    await add({ active: false }),
  ];
  await through.store.health.noteFailing({ id: failing, failingSince: null }, Date.now());
  const find = async (query) =>
    (await through.api('GET', `${ENDPOINTS}?${new URLSearchParams({ account, ...query })}`)).body.data.map(
      ({ id }) => id,
    );
  for (const [state, id] of Object.entries({ healthy, failing, inactive })) expect(await find({ state })).toEqual([id]);
  for (const [search, id] of Object.entries({ café: healthy, '%': healthy, 'sHOP=7': failing }))
    expect(await find({ search })).toEqual([id]);
  expect(await find({ search: account.toUpperCase() })).toHaveLength(3);
});

describe.concurrent('a bulk retry counts truly', () => {
  const run = async (filter) => {
    const { jobId } = (await stack.api('POST', `${DELIVERIES}/retry`, filter)).body;
    return {
      jobId,
      ended: () => stack.temporal.workflow.getHandle(jobId).result(),
      read: async () => (await stack.api('GET', `/v1/jobs/${jobId}`)).body,
    };
  };
  async function failures(count, settings) {
    const receiver = await startReceiver(inTurn(500, 200));
    const { id: endpointId } = await stack.createEndpoint({ url: receiver.url, policy: PATIENT, ...settings });
    const ids = [];
    while (ids.length < count)
      ids.push(
        (await stack.reaches(await stack.send({ endpointId }), settings?.maxAttempts ? 'permanently_failed' : 'failed'))
          .id,
      );
    return { endpointId, ids, change: (patch) => stack.api('PATCH', `${ENDPOINTS}/${endpointId}`, patch) };
  }

  test('at an inactive endpoint, where it starts no round', async () => {
    const { endpointId, ids, change } = await failures(2, { maxAttempts: 1 });
    await change({ active: false });
    expect(await (await run({ endpointId })).ended()).toMatchObject({ matched: 2, retried: 0, blocked: 2 });
    expect((await stack.read(ids[0])).round).toBe(1);
  });

  test('when one uses its last attempt before its turn, which it still retries', async () => {
    const { endpointId, ids } = await failures(5);
    const job = await run({ endpointId, status: 'failed', ratePerSecond: 1 });
    await stack.temporal.workflow.getHandle(ids[4]).terminate();
    await stack.client.status(ids[4]);
    expect(await job.ended()).toMatchObject({ matched: 5, retried: 5 });
    await stack.reaches(ids[4], 'success');
  });

  test('what has yet to go out behind a rate limit', async () => {
    const { endpointId, change } = await failures(3);
    await change({ rateLimit: 0.001 });
    const job = await run({ endpointId });
    await job.ended();
    await until(async () => (await job.read()).waiting === 2);
    await change({ rateLimit: null });
    await until(async () => (await job.read()).waiting === 0);
    expect((await job.read()).retried).toBe(3);
  });
});

test('the portal may be framed only by the origins that are named', async () => {
  const policyWith = async (frameAncestors) => {
    const api = await createApi({ admin: stack.worker.admin, apiKey: 'key', frameAncestors });
    return (await api.inject('/')).headers['content-security-policy'].split('; ').at(-1);
  };
  expect(await policyWith(undefined)).toBe("frame-ancestors 'none'");
  expect(await policyWith(['https://a.example/', 'http://localhost:3000'])).toBe(
    'frame-ancestors https://a.example http://localhost:3000',
  );
  for (const wrong of ['*', 'https://a.example; script-src *'])
    await expect(policyWith([wrong])).rejects.toThrow(/is not an origin/);
});
