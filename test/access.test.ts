import { randomUUID } from 'node:crypto';
import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { beforeAll, describe, expect, test } from 'vitest';
import { textIn } from './support/history';
import { inTurn, ORDER, startReceiver } from './support/receiver';
import { API_KEY, DELIVERIES, ENCRYPTION_KEY, ENDPOINTS, restClient, SIGNING_SECRET } from './support/rest';
import { QUICK, useStack } from './support/stack';

const stack = useStack({ api: { publicUrl: 'https://hooks.example/', temporalUiUrl: 'https://temporal.example' } });
const issue = async (account, body) => (await stack.api('POST', `/v1/accounts/${account}/tokens`, body)).body;
const makeKey = async (role) => (await stack.api('POST', '/v1/keys', { name: 'billing', role })).body;

/** An account with one of everything, and a token with this access. */
async function merchant(access, locked = true) {
  const account = `${access}-${randomUUID()}`;
  const receiver = await startReceiver(({ body }) => (body === 'ok' ? 200 : 400));
  const { id: endpointId } = await stack.createEndpoint({ account, url: receiver.url, maxAttempts: 1, locked });
  const failed = await stack.send({ endpointId, reference: 'shared', eventType: 'shared' });
  const { id: eventId, deliveries } = await stack.client.publish({ account, eventType: 'shared', body: 'ok' });
  const delivered = deliveries[0].id;
  const order = (await stack.client.submit({ endpointId, payload: {} })).id;
  await Promise.all([stack.client.result(failed), stack.client.result(delivered)]);
  const { jobId } = (await stack.api('POST', `${DELIVERIES}/retry`, { account, reference: 'none' })).body;
  return {
    account,
    receiver,
    endpointId,
    eventId,
    failed,
    delivered,
    order,
    jobId,
    api: await stack.tokenOf(account, access),
  };
}

/** Every route that the API describes, so that a new one is tested without being listed here. Deletions come last. */
async function routesAbout({ account, endpointId, eventId, failed, jobId, receiver }) {
  const ids = {
    '/v1/accounts': account,
    [ENDPOINTS]: endpointId,
    [DELIVERIES]: failed,
    '/v1/jobs': jobId,
    '/v1/events': eventId,
    '/v1/keys': (await makeKey('viewer')).id,
  };
  const bodies = { [ENDPOINTS]: { url: receiver.url }, [`${ENDPOINTS}/{id}/replay`]: { since: new Date() } };
  const { paths } = (await stack.api('GET', '/openapi.json')).body;
  const routes = Object.entries(paths).flatMap(([template, methods]) =>
    Object.keys(methods).map((method) => ({
      method: method.toUpperCase(),
      template,
      path: template.replace('{id}', ids[template.split('/{id}')[0]]).replace('{name}', 'shared'),
      body: method === 'get' ? undefined : (bodies[template] ?? {}),
    })),
  );
  return routes.sort((a, b) => Number(a.method === 'DELETE') - Number(b.method === 'DELETE'));
}

const ALLOWED = {
  read: [
    ...['healthz', 'readyz', 'me', 'event-types', 'accounts/{id}', 'jobs', 'jobs/{id}'],
    ...['deliveries', 'deliveries/{id}', 'deliveries/{id}/attempts', 'deliveries/{id}/audit'],
    ...['endpoints', 'endpoints/{id}', 'endpoints/{id}/stats', 'endpoints/{id}/line'],
  ].map((path) => `GET /${path}`),
  retry: [
    'POST /deliveries/retry',
    'POST /deliveries/{id}/retry',
    'POST /endpoints/{id}/test',
    'POST /endpoints/{id}/recover',
    'DELETE /jobs/{id}',
  ],
  manage: ['GET /events', 'GET /events/{id}', 'POST /events/preview', 'POST /endpoints'],
  unlocked: [
    ...['PATCH /endpoints/{id}', 'DELETE /endpoints/{id}', 'GET /endpoints/{id}/secret'],
    ...['POST /endpoints/{id}/rotate-secret', 'POST /endpoints/{id}/replay'],
  ],
};

const FOR_ROLES = {
  viewer: [...ALLOWED.read, 'GET /events', 'GET /events/{id}', 'POST /events/preview', 'GET /policies', 'GET /metrics'],
  sender: [
    ...ALLOWED.retry,
    ...['deliveries', 'deliveries/batch', 'submissions', 'events', 'events/batch'].map((path) => `POST /${path}`),
    ...['POST /deliveries/{id}/cancel', 'POST /endpoints/{id}/replay'],
  ],
};

describe.concurrent("an operator's key", () => {
  test.each([
    ['viewer', FOR_ROLES.viewer],
    ['sender', [...FOR_ROLES.viewer, ...FOR_ROLES.sender]],
    ['admin', undefined],
  ])('with the role %s may call exactly its routes, in any account', async (role, expected) => {
    const api = restClient(stack.url, (await makeKey(role)).key);
    const routes = await routesAbout(await merchant('read'));
    const nameOf = ({ method, template }) => `${method} ${template.replace(/^\/v1(\/webhooks)?/, '')}`;
    const allowed = [];
    for (const route of routes) {
      const { status, body } = await api(route.method, route.path, route.body);
      if (status === 403) expect(body.detail).toContain(`has the role ${role}`);
      else allowed.push(nameOf(route));
      // The walk's empty bodies are refused as bad input, and only after the key has been accepted.
      expect([200, 201, 202, 204, 400, 403, 404], nameOf(route)).toContain(status);
    }
    expect(allowed.sort()).toEqual((expected ?? routes.map(nameOf)).toSorted());
    expect((await api('GET', '/v1/me')).body).toMatchObject({ account: null, access: null, role });
  });

  test('is told once, and is replaced with no moment in which neither works', async () => {
    const [old, next] = [await makeKey('sender'), await makeKey('sender')];
    const statuses = () =>
      Promise.all([old, next].map(async ({ key }) => (await restClient(stack.url, key)('GET', DELIVERIES)).status));
    expect(await statuses()).toEqual([200, 200]);
    const { key, ...listed } = old;
    expect((await stack.api('GET', '/v1/keys')).body.data).toContainEqual(listed);
    expect((await stack.cli(['keys', 'delete', old.id])).code).toBe(0);
    expect(await statuses()).toEqual([401, 200]);
    expect((await stack.api('DELETE', `/v1/keys/${old.id}`)).status).toBe(404);
  });
});

describe("an account's token", () => {
  let mine;
  let theirs;
  beforeAll(async () => {
    [mine, theirs] = await Promise.all([merchant('retry'), merchant('retry', false)]);
  });

  test('is needed, or the key, on every route but the probes', async () => {
    const open = [];
    for (const { method, path } of await routesAbout(mine)) {
      for (const key of ['', 'wrong', 'prt_wrong', 'prk_wrong'])
        if ((await restClient(stack.url, key)(method, path)).status !== 401) open.push(path);
    }
    expect([...new Set(open)]).toEqual(['/healthz', '/readyz']);
  });

  test.concurrent.each(['read', 'retry', 'manage'])(
    'with %s access reads and changes nothing of another account',
    async (access) => {
      const { account } = theirs;
      const own = await merchant(access);
      const lists = [DELIVERIES, ENDPOINTS, '/v1/events', '/v1/jobs'];
      const snapshot = () =>
        Promise.all(lists.map(async (path) => (await stack.api('GET', `${path}?account=${account}`)).body));
      const before = await snapshot();
      const routes = await routesAbout(theirs);
      expect(routes.length).toBeGreaterThan(35);
      for (const { method, template, path, body } of routes.filter(
        (route) => !/z$|^\/v1\/(me|event-types)$/.test(route.path),
      )) {
        const isList = !template.includes('{id}');
        const answer = await own.api(
          method,
          isList && !body ? `${path}?account=${account}` : path,
          body && isList ? { ...body, account } : body,
        );
        expect([403, 404], `${method} ${template}`).toContain(answer.status);
      }
      const queries = [`endpointId=${theirs.endpointId}`, 'reference=shared', 'eventType=shared'].map(
        (query) => `${DELIVERIES}?${query}`,
      );
      for (const path of [...lists, ...queries, `${ENDPOINTS}?search=127`])
        expect((await own.api('GET', path)).text).not.toContain(account);
      expect((await own.api('POST', `${DELIVERIES}/retry`, { endpointId: theirs.endpointId })).body.matched ?? 0).toBe(
        0,
      );
      expect(await snapshot()).toEqual(before);
      expect((await own.api('GET', '/v1/me')).body).toEqual({
        account: own.account,
        access,
        role: null,
        temporalRunsUrl: null,
      });
    },
  );

  test.concurrent.each([
    ['read', false, ['read']],
    ['retry', false, ['read', 'retry']],
    ['manage', true, ['read', 'retry', 'manage']],
    ['manage', false, ['read', 'retry', 'manage', 'unlocked']],
  ])('with %s access, where locked is %s, may call exactly the routes of %j', async (access, locked, groups) => {
    const own = await merchant(access, locked);
    const allowed = [];
    for (const { method, template, path, body } of await routesAbout(own)) {
      const { status, text } = await own.api(method, path, body);
      if (status < 300) allowed.push(`${method} ${template.replace(/^\/v1(\/webhooks)?/, '')}`);
      else expect([status, text.includes('API key')], `${method} ${template}`).toEqual([403, false]);
    }
    expect(allowed.sort()).toEqual(groups.flatMap((group) => ALLOWED[group]).sort());
  });

  test('retries only failed webhooks', async () => {
    for (const id of [mine.delivered, mine.order])
      expect((await mine.api('POST', `${DELIVERIES}/${id}/retry`)).status).toBe(403);
    for (const filter of [{ status: 'success' }, { kind: 'submission' }, { ratePerSecond: 1000 }]) {
      expect((await mine.api('POST', `${DELIVERIES}/retry`, filter)).status).toBe(403);
    }
  });

  test('stops working when it expires or is revoked, and travels in the fragment of the portal link', async () => {
    const [brief, lasting] = [await issue('leaving', { expiresInMs: 1 }), await issue('leaving')];
    const statusWith = async ({ token }) => (await restClient(stack.url, token)('GET', DELIVERIES)).status;
    await setTimeout(5);
    expect([await statusWith(brief), await statusWith(lasting)]).toEqual([401, 200]);
    expect(lasting.portalUrl).toBe(`https://hooks.example/#token=${lasting.token}`);
    await stack.api('DELETE', '/v1/accounts/leaving/tokens');
    expect(await statusWith(lasting)).toBe(401);
    expect((await mine.api('GET', DELIVERIES)).status).toBe(200);
  });
});

test('no secret or endpoint header is in a history, a log line, an error, a read or the database file', async () => {
  const receiver = await startReceiver(inTurn(500, ORDER));
  const settings = {
    account: 'secretive',
    url: `http://me:url-password@127.0.0.1:${receiver.port}/`,
    secret: 'first-secret',
    headers: { 'X-Key': 'header-value' },
    policy: QUICK,
  };
  const { id: endpointId } = await stack.createEndpoint(settings);
  const rotated = (await stack.api('POST', `${ENDPOINTS}/${endpointId}/rotate-secret`)).body.secret;
  const { token } = await issue('secretive');
  const key = await makeKey('admin');
  const { deliveries } = await stack.client.publish({
    account: 'secretive',
    eventType: 'paid',
    payload: 'private-body',
  });
  const ids = [
    deliveries[0].id,
    await stack.send({ url: receiver.url, policy: QUICK }),
    (await stack.client.submit({ endpointId, payload: 'private-body' })).id,
  ];
  await Promise.all(ids.map((id) => stack.client.result(id)));
  expect(receiver.requests.some(({ headers }) => headers['x-key'] === 'header-value')).toBe(true);

  const mistakes = [
    { headers: { 'X-Key': 'header-value\n' } },
    { secret: 'first-secret\n' },
    { url: settings.url.replace('http', 'ftp') },
  ];
  const answers = await Promise.all([
    ...mistakes.map((mistake) => stack.api('POST', ENDPOINTS, { ...settings, ...mistake })),
    stack.api('POST', ENDPOINTS, '{"secret":first-secret}'),
    ...[ENDPOINTS, `${ENDPOINTS}/${endpointId}`, ...ids.map((id) => `${DELIVERIES}/${id}`)].map((path) =>
      stack.api('GET', path),
    ),
  ]);
  const folder = dirname(stack.databaseUrl);
  const places = {
    histories: textIn(await Promise.all(ids.map(stack.history))),
    log: stack.logLines.join(''),
    answers: answers.map(({ text }) => text).join(''),
    database: readdirSync(folder)
      .map((file) => readFileSync(join(folder, file), 'latin1'))
      .join(''),
  };
  const secrets = [
    'first-secret',
    'header-value',
    'url-password',
    btoa('me:url-password'),
    rotated,
    token,
    key.key,
    API_KEY,
    ENCRYPTION_KEY,
    SIGNING_SECRET,
  ];
  for (const [place, text] of Object.entries(places)) {
    expect(text, place).toContain(endpointId);
    expect(
      secrets.filter((secret) => text.includes(secret)),
      place,
    ).toEqual([]);
  }
  expect(places.log).not.toMatch(/private-body|order_id/);
});
