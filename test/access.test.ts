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

async function merchant(account) {
  const receiver = await startReceiver(({ body }) => (body === 'ok' ? 200 : 400));
  const { id: endpointId } = await stack.createEndpoint({ account, url: receiver.url, maxAttempts: 1 });
  const failed = await stack.send({ endpointId, reference: 'shared', eventType: 'shared' });
  const delivered = await stack.send({ endpointId, body: 'ok' });
  const order = (await stack.client.submit({ endpointId, payload: {} })).id;
  await Promise.all([stack.client.result(failed), stack.client.result(delivered)]);
  const { jobId } = (await stack.api('POST', `${DELIVERIES}/retry`, { account, reference: 'none' })).body;
  return {
    account,
    receiver,
    endpointId,
    failed,
    delivered,
    order,
    jobId,
    api: restClient(stack.url, (await issue(account)).token),
  };
}

/** Every route that the API describes, so that a new one is tested without being listed here. */
async function routesAbout({ account, endpointId, failed, jobId }) {
  const ids = { '/v1/accounts': account, [ENDPOINTS]: endpointId, [DELIVERIES]: failed, '/v1/jobs': jobId };
  const { paths } = (await stack.api('GET', '/openapi.json')).body;
  return Object.entries(paths).flatMap(([template, methods]) =>
    Object.keys(methods).map((method) => ({
      method: method.toUpperCase(),
      template,
      path: template.replace('{id}', ids[template.split('/{id}')[0]]),
    })),
  );
}

describe("an account's token", () => {
  let mine;
  let theirs;
  beforeAll(async () => {
    [mine, theirs] = await Promise.all([merchant('mine'), merchant('theirs')]);
  });

  test('is needed, or the key, on every route but the probes', async () => {
    const open = [];
    for (const { method, path } of await routesAbout(mine)) {
      for (const key of ['', 'wrong', 'prt_wrong'])
        if ((await restClient(stack.url, key)(method, path)).status !== 401) open.push(path);
    }
    expect([...new Set(open)]).toEqual(['/healthz', '/readyz']);
  });

  test('reads and changes nothing of another account on any route', async () => {
    const snapshot = () =>
      Promise.all([DELIVERIES, ENDPOINTS].map(async (path) => (await stack.api('GET', `${path}?account=theirs`)).body));
    const before = await snapshot();
    const routes = await routesAbout(theirs);
    expect(routes.length).toBeGreaterThan(25);
    for (const { method, template, path } of routes.filter((route) => !/z$|^\/v1\/me$/.test(route.path))) {
      const isList = !template.includes('{id}');
      const answer = await mine.api(
        method,
        isList && method === 'GET' ? `${path}?account=theirs` : path,
        method === 'GET' ? undefined : isList ? { account: 'theirs' } : {},
      );
      expect([403, 404], `${method} ${template}`).toContain(answer.status);
    }
    for (const query of [`endpointId=${theirs.endpointId}`, 'reference=shared', 'eventType=shared', '']) {
      expect((await mine.api('GET', `${DELIVERIES}?${query}`)).text).not.toContain('theirs');
    }
    expect((await mine.api('GET', ENDPOINTS)).body.data.map(({ id }) => id)).toEqual([mine.endpointId]);
    expect((await mine.api('POST', `${DELIVERIES}/retry`, { endpointId: theirs.endpointId })).body.matched).toBe(0);
    expect(await snapshot()).toEqual(before);
    expect((await theirs.api('GET', '/v1/me')).body).toEqual({ account: 'theirs', temporalRunsUrl: null });
  });

  test('may only read its own, retry its failed webhooks and test its endpoints', async () => {
    for (const id of [mine.delivered, mine.order])
      expect((await mine.api('POST', `${DELIVERIES}/${id}/retry`)).status).toBe(403);
    for (const filter of [{ status: 'success' }, { kind: 'submission' }, { ratePerSecond: 1000 }]) {
      expect((await mine.api('POST', `${DELIVERIES}/retry`, filter)).status).toBe(403);
    }
    const allowed = [];
    for (const { method, template, path } of await routesAbout(mine)) {
      const { status } = await mine.api(method, path);
      if (status < 300) allowed.push(`${method} ${template.replace(/^\/v1(\/webhooks)?/, '')}`);
      else expect(status, `${method} ${template}`).toBe(403);
    }
    expect(allowed.sort()).toEqual(
      [
        ...[
          '/accounts/{id}',
          '/deliveries',
          '/deliveries/{id}',
          '/endpoints',
          '/endpoints/{id}',
          '/endpoints/{id}/stats',
          '/endpoints/{id}/line',
          '/deliveries/{id}/attempts',
        ].map((path) => `GET ${path}`),
        ...['GET /healthz', 'GET /readyz', 'GET /me', 'GET /jobs', 'GET /jobs/{id}', 'DELETE /jobs/{id}'],
        ...['POST /deliveries/retry', 'POST /deliveries/{id}/retry', 'POST /endpoints/{id}/test'],
      ].sort(),
    );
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
