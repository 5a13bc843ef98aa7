import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { OAuth2Server } from 'oauth2-mock-server';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { checkedTls } from '../src/admin/certificates';
import { DAY } from '../src/core/time';
import { makeAuthority } from './support/certificate';
import { freePort } from './support/ports';
import { ORDER, startReceiver } from './support/receiver';
import { DELIVERIES, ENDPOINTS } from './support/rest';
import { scratchDirectory } from './support/scratch';
import { useStack } from './support/stack';
import { until } from './support/until';

// 127.0.0.1 stands for the operator's own network.
const stack = useStack({ merchantAllowNetworks: ['127.0.0.2'] });
const CLIENT = { clientId: 'shop-1', clientSecret: 'client:secret+hunter2' };
const authority = makeAuthority();
const { ca } = authority;
const QUICK_ORDER = { backoff: { type: 'exponential', initialMs: 20, factor: 1, maxMs: 20 } };
const submit = async (endpointId, policy = {}) =>
  (await stack.api('POST', '/v1/submissions', { endpointId, payload: {}, policy: { ...QUICK_ORDER, ...policy } })).body;
const patch = async (id, changes, api = stack.api) => (await api('PATCH', `${ENDPOINTS}/${id}`, changes)).body;
const deliver = async (endpointId) => stack.reaches(await stack.send({ endpointId }), 'success');
const startBank = (behaviour = () => ORDER) =>
  startReceiver(behaviour, { ...authority.issue('bank'), ca, requestCert: true });

async function startTokenServer(amend = () => {}) {
  const server = new OAuth2Server();
  await server.issuer.keys.generate('ES256');
  await server.start(0, '127.0.0.1');
  onTestFinished(() => server.stop());
  const grants = [];
  server.service.on('beforeResponse', (response, { headers, body }) => {
    grants.push({ login: headers.authorization, form: { ...body }, token: response.body.access_token });
    amend(response);
  });
  return { grants, oauth2: { tokenUrl: `http://127.0.0.1:${server.address().port}/token`, ...CLIENT } };
}

/** A receiver that takes the tokens from the grant at `firstValid` on. */
async function oauthEndpoint(amend?, wishes = {}) {
  const { grants, oauth2 } = await startTokenServer(amend);
  const rules = { firstValid: 0 };
  const receiver = await startReceiver(({ headers }) =>
    grants.slice(rules.firstValid).some(({ token }) => headers.authorization === `Bearer ${token}`) ? ORDER : 401,
  );
  const endpoint = await stack.createEndpoint({ url: receiver.url, oauth2: { ...oauth2, ...wishes } });
  return { ...endpoint, grants, oauth2, receiver, rules };
}

describe('OAuth2', () => {
  test('one token serves concurrent attempts', async () => {
    const { id, grants, hasOauth2 } = await oauthEndpoint(undefined, { scope: 'a b', audience: 'bank' });
    await Promise.all([...Array.from({ length: 10 }, () => deliver(id)), submit(id)]);
    expect(hasOauth2).toBe(true);
    expect(grants).toMatchObject([
      {
        login: `Basic ${btoa('shop-1:client%3Asecret%2Bhunter2')}`,
        form: { grant_type: 'client_credentials', scope: 'a b', audience: 'bank' },
      },
    ]);
  });

  test('a token is renewed before it expires, and when the credentials change', async () => {
    const { id, grants, oauth2 } = await oauthEndpoint(({ body }) => Object.assign(body, { expires_in: '2' }));
    await deliver(id);
    const renewalAt = Date.now() + 1000;
    await until(() => Date.now() > renewalAt);
    await deliver(id);
    await patch(id, { oauth2: { ...oauth2, clientId: 'next' } });
    await deliver(id);
    expect(grants).toHaveLength(3);
  });

  test('a revoked token costs no attempt, of an order, a webhook or a batch', async () => {
    const { id, grants, rules } = await oauthEndpoint();
    const batched = async () => {
      const { body } = await stack.api('POST', `${DELIVERIES}/batch`, {
        deliveries: [{ endpointId: id, payload: {} }],
      });
      return stack.reaches(body.ids[0], 'success');
    };
    await deliver(id);
    for (const send of [() => submit(id), () => deliver(id), batched]) {
      rules.firstValid = grants.length;
      expect(await send()).toMatchObject({ status: 'success', attemptCount: 1 });
    }
    expect(grants).toHaveLength(4);
  });

  test('a 401 to a new token is the answer', async () => {
    const { id, rules, receiver } = await oauthEndpoint();
    await deliver(id);
    rules.firstValid = 99;
    expect(await submit(id)).toMatchObject({ reason: 'rejected', attemptCount: 1, mayHaveArrived: false });
    expect(receiver.requests).toHaveLength(3);
  });

  test.each([
    ['401 (invalid_client)', () => ({ status: 401, body: '{"error":"invalid_client","error_description":"hunter2"}' })],
    ['500 (no bearer token)', () => ({ status: 500, body: '{"error":"hunter2"}' })],
    ['200 (no bearer token)', () => ({ body: '{"access_token":"hunter2\\r\\nX: y"}' })],
    ['302 (no bearer token)', () => ({ status: 302, headers: { location: '/hunter2' } })],
    ['within 300 ms', () => 'hold'],
  ])("a token server's failure is an attempt that places no order: %s", async (words, behaviour) => {
    const [server, receiver] = [await startReceiver(behaviour), await startReceiver()];
    const { id } = await stack.createEndpoint({ url: receiver.url, oauth2: { tokenUrl: server.url, ...CLIENT } });
    const order = await submit(id, { timeoutMs: 300, maxAttempts: 2 });
    expect(order).toMatchObject({ reason: 'exhausted', attemptCount: 2, mayHaveArrived: false });
    expect(order.attempts[0].error).toEqual({ code: 'oauth2', message: expect.stringContaining(words) });
    expect(order.lastError).toContain(`token server 127.0.0.1:${server.port}`);
    expect(JSON.stringify(order)).not.toContain('hunter2');
    expect(receiver.requests).toEqual([]);
  });

  test("a merchant's edit puts the token server under the merchants' guard, cached token or not", async () => {
    const { id, account, grants } = await oauthEndpoint();
    await patch(id, { locked: false });
    await deliver(id);
    await patch(id, { description: 'mine' }, await stack.tokenOf(account, 'manage'));
    expect(await submit(id)).toMatchObject({
      reason: 'blocked_destination',
      lastError: expect.stringContaining('token server'),
    });
    expect(grants).toHaveLength(1);
  });
});

describe('TLS', () => {
  test("each endpoint presents its own certificate, and nobody uses another's trust or connection", async () => {
    const bank = await startBank();
    const orderWith = async (tls) =>
      submit((await stack.createEndpoint({ url: bank.url, tls })).id, { maxAttempts: 1 });
    for (const name of ['one', 'two']) await orderWith({ ca, ...authority.issue(name) });
    expect(bank.requests.map(({ response }) => response.req.socket.getPeerCertificate().subject.CN)).toEqual([
      'one',
      'two',
    ]);
    for (const tls of [undefined, { ca }, { ca: makeAuthority().ca, ...authority.issue('three') }]) {
      expect(await orderWith(tls)).toMatchObject({ attempts: [{ error: { code: 'tls' } }], mayHaveArrived: false });
    }
    expect(bank.requests).toHaveLength(2);
  });

  test('what could never connect is refused when it is saved', async () => {
    const own = authority.issue('own');
    const refusal = async (settings) =>
      (await stack.api('POST', ENDPOINTS, { account: 'a', url: 'https://bank.example', ...settings })).body.detail;
    expect(await refusal({ tls: { ...own, key: authority.issue('other').key } })).toMatch(/^tls.key: does not match/);
    expect(await refusal({ tls: { cert: own.cert } })).toMatch(/^tls.key: required/);
    expect(await refusal({ tls: { ca: own.key } })).toMatch(/^tls.ca: is not a certificate/);
    expect(await refusal({ tls: own, url: 'http://bank.example' })).toMatch(/^tls: needs/);
    const oauth2 = { tokenUrl: 'https://id.example', ...CLIENT };
    expect(await refusal({ oauth2, headers: { authorization: 'x' } })).toMatch(/^oauth2: sets Authorization/);
    vi.spyOn(Date, 'now').mockReturnValueOnce(Date.now() + 3 * DAY);
    onTestFinished(() => void vi.restoreAllMocks());
    expect(() => checkedTls(own)).toThrow(/^tls.cert: expired/);
  });

  test('the CLI takes files as people save them', async () => {
    const [bank, { oauth2, grants }] = [await startBank(), await startTokenServer()];
    const folder = scratchDirectory();
    const { cert, key } = authority.issue('cli');
    const files = {
      'tls-ca': ca,
      'tls-cert': `Bag Attributes\n${cert}${key}`,
      'tls-key': cert + key,
      oauth2: JSON.stringify(oauth2),
    };
    const flags = Object.entries(files).flatMap(([name, text]) => {
      writeFileSync(join(folder, name), `\ufeff${text.replaceAll('\n', ' \r\n\r\n')}`);
      return [`--${name}`, join(folder, name)];
    });
    const created = await stack.cli([
      'endpoints',
      'create',
      '--id',
      'by-cli',
      '--account',
      'a',
      '--url',
      bank.url,
      '--signing',
      'Ed25519',
      ...flags,
    ]);
    expect(created.stdout).toMatch(/public key +whpk_/);
    await deliver('by-cli');
    expect(grants).toHaveLength(1);
    const { stdout } = await stack.cli(['endpoints', 'update', 'by-cli', '--remove-tls', '--remove-oauth2', '--json']);
    expect(JSON.parse(stdout)).toMatchObject({ hasOauth2: false, hasCa: false, hasClientCertificate: false });
  });
});

test('credentials stay while the origins do, and follow to no other server', async () => {
  const both = { oauth2: { tokenUrl: 'https://id.example/a', ...CLIENT }, tls: { ca, ...authority.issue('own') } };
  const { id, account } = await stack.createEndpoint({ url: 'https://bank.example/a', locked: false, ...both });
  const has = ({ hasOauth2, hasClientCertificate }) => [hasOauth2, hasClientCertificate];
  const elsewhere = { ...both.oauth2, tokenUrl: 'https://other.example' };
  expect(has((await stack.api('PUT', `${ENDPOINTS}/${id}`, { account, url: 'https://bank.example/b' })).body)).toEqual([
    true,
    true,
  ]);
  expect(has(await patch(id, { oauth2: elsewhere }))).toEqual([true, false]);
  expect(has(await patch(id, { ...both, oauth2: null }))).toEqual([false, true]);
  expect((await patch(id, { oauth2: elsewhere }, await stack.tokenOf(account, 'manage'))).detail).toMatch(/^tls: /);
  expect(has(await patch(id, both))).toEqual([true, true]);
  expect(has(await patch(id, { url: 'https://bank.example:8443' }))).toEqual([false, false]);
});

test('no credential or token is in a history, a log line, an answer or the database', async () => {
  const [bank, { oauth2, grants }] = [await startBank(), await startTokenServer()];
  const tls = { ca, ...authority.issue('own') };
  const seed = Buffer.alloc(32, 'seed').toString('base64');
  const endpoint = await stack.createEndpoint({ url: bank.url, oauth2, tls, secret: `whsk_${seed}` });
  const records = [await deliver(endpoint.id), await submit(endpoint.id)];
  await patch(endpoint.id, { tls, oauth2: { ...oauth2, tokenUrl: `http://127.0.0.1:${await freePort()}` } });
  records.push(await submit(endpoint.id));
  const refusal = await patch(endpoint.id, { tls: { ...tls, cert: tls.key } });
  const histories = await Promise.all(records.map(({ id }) => stack.history(id)));
  const folder = dirname(stack.databaseUrl);
  const everything = [
    JSON.stringify([endpoint, records, refusal, stack.logLines]),
    ...histories.flat().map((event) => Buffer.from(event.constructor.encode(event).finish()).toString('latin1')),
    ...readdirSync(folder).map((name) => readFileSync(join(folder, name), 'latin1')),
  ].join();
  expect(records.map(({ status }) => status)).toEqual(['success', 'success', 'permanently_failed']);
  for (const secret of ['hunter2', seed, grants[0].token, grants[0].login, tls.key.split('\n')[2]]) {
    expect(everything.includes(secret)).toBe(false);
  }
});
