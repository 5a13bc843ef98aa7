import { once } from 'node:events';
import { createServer } from 'node:http';
import { connect } from 'node:net';
import { setTimeout } from 'node:timers/promises';
import { createSecureContext } from 'node:tls';
import { Webhook } from 'standardwebhooks';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { version } from '../package.json';
import { BUILT_IN_POLICIES } from '../src/core/policies';
import { parseRetryAfter } from '../src/core/schedule';
import { AddressGuard } from '../src/http/address-guard';
import { Sender } from '../src/http/sender';
import { makeAuthority } from './support/certificate';
import { runCli } from './support/processes';
import { startRawReceiver } from './support/raw-receiver';
import { ORDER, startReceiver } from './support/receiver';
import { ENDPOINTS } from './support/rest';
import { useStack } from './support/stack';

const stack = useStack({ resolver: async () => [{ address: '127.0.0.1', family: 4 }] });
const submit = async (request) => (await stack.api('POST', '/v1/submissions', { payload: {}, ...request })).body;
const CONTINUE = 'HTTP/1.1 100 Continue\r\n\r\n';
const placed = (headers = '') =>
  `HTTP/1.1 200 OK\r\n${headers}Content-Length: ${ORDER.body.length}\r\n\r\n${ORDER.body}`;

describe.concurrent('an order is posted once, and so is the next on that connection, after', () => {
  test.each([
    ['a 100 Continue', [CONTINUE + placed()]],
    [
      'interim answers in pieces',
      ['HT', 'TP/1.1 103 Hints\r\nLink: </a>\r\n\r\nHTTP/1.1 10', '0 Continue\r\n\r', '\n', placed()],
    ],
    ['a header of 20 KiB', [placed(`X-Trace: ${'t'.repeat(20 * 1024)}\r\n`)]],
    ['lines that end in a bare LF', [(CONTINUE + placed()).replaceAll('\r', '')]],
  ])('%s', async (_name, pieces) => {
    const { url, requests, sockets } = await startRawReceiver(async (socket) => {
      for (const piece of pieces) await setTimeout(5).then(() => socket.write(piece));
    });
    for (const _ of [1, 2])
      expect(await submit({ url })).toMatchObject({ attemptCount: 1, result: { orderId: 'A-1' } });
    expect([requests.length, sockets.length]).toEqual([2, 1]);
  });
});

test('a body that looks like a head is left as it is', async () => {
  const body = 'HTTP/1.1 100 Continue\n\nrest';
  const { url } = await startRawReceiver(async (socket) => {
    socket.write(`HTTP/1.1 400 No\r\nContent-Length: ${body.length}\r\n\r\n`);
    await setTimeout(20);
    socket.write(body);
  });
  expect((await submit({ url })).result.body).toBe(body);
});

test('a name that ends in a dot gets its certificate', async () => {
  const { ca, issue } = makeAuthority();
  const named = createSecureContext(issue('a', 'DNS:a.example'));
  const SNICallback = (name, done) => done(null, name === 'a.example' ? named : undefined);
  const { port } = await startReceiver(() => ORDER, { ...issue('other'), SNICallback });
  const { id: endpointId } = await stack.createEndpoint({ url: `https://a.example.:${port}/`, tls: { ca } });
  expect((await submit({ endpointId })).status).toBe('success');
});

test.each([
  ['url', 'https://shop.example/hooks\u00a0', 'invisible'],
  ['url', 'https://shop.example/hooks\u200b ', 'invisible'],
  ['secret', 'whsec_AA==', '16 bytes'],
  ['secret', 'whsec_abcde', '16 bytes'],
  ['secret', `whsec_${'a'.repeat(41)}`, 'base64'],
  ['secret', `whpk_${'a'.repeat(43)}=`, 'public key'],
  ['secret', 'whsk_AA==', 'Ed25519'],
])('the %s %j is refused', async (field, value, words) => {
  const { body } = await stack.api('POST', ENDPOINTS, { account: 'a', url: 'https://shop.example', [field]: value });
  expect(body.detail).toMatch(new RegExp(`^${field}: .*${words}`));
});

test('a short secret that is stored still signs, and outlasts an edit', async () => {
  const { url, requests } = await startReceiver();
  const { id } = await stack.createEndpoint({ url });
  const secret = 'whsec_AA==';
  await stack.store.endpoints.save(id, (old) => ({ ...old, credentials: { ...old.credentials, secret } }));
  expect((await stack.api('PATCH', `${ENDPOINTS}/${id}`, { description: 'old' })).status).toBe(200);
  await stack.reaches(await stack.send({ endpointId: id }), 'success');
  expect(new Webhook(secret).verify(requests[0].body, requests[0].headers)).toEqual({});
});

test('the advice for a missing signing secret makes one that the libraries read', async () => {
  const { stderr } = await runCli(['worker'], {
    env: { POSTRIDER_DATABASE_URL: 'sqlite:x', POSTRIDER_ENCRYPTION_KEY: 'k' },
  });
  expect(stderr).toContain('whsec_$(openssl rand -base64 32)');
});

test('a proxy may have a bare % in its password, and answer with any 2xx', async () => {
  const receiver = await startReceiver();
  const logins = [];
  const proxy = createServer().on('connect', ({ headers }, socket) => {
    logins.push(headers['proxy-authorization']);
    socket.write('HTTP/1.1 204 Connected\r\n\r\n');
    socket
      .on('error', () => {})
      .pipe(connect(receiver.port, '127.0.0.1').on('error', () => {}))
      .pipe(socket);
  });
  await once(proxy.listen(0, '127.0.0.1').unref(), 'listening');
  const sender = new Sender({
    guard: new AddressGuard(['127.0.0.1']),
    proxy: new URL(`http://u:50%off@127.0.0.1:${proxy.address().port}`),
  });
  onTestFinished(() => sender.close());
  const request = { url: receiver.url, headers: {}, body: Buffer.from('{}'), limits: BUILT_IN_POLICIES.standard };
  expect(await sender.post(request)).toMatchObject({ statusCode: 200, error: null });
  expect(logins).toEqual([`Basic ${btoa('u:50%off')}`]);
});

test.each(['Sun Nov  6 08:49:37 1994', 'Sunday, 06-Nov-94 08:49:37 GMT', 'Sun, 06 Nov 1994 08:49:37 GMT'])(
  'Retry-After: %s is in UTC',
  (date) => {
    vi.stubEnv('TZ', 'America/New_York');
    onTestFinished(() => void vi.unstubAllEnvs());
    expect(parseRetryAfter(date, Date.parse('1994-11-06T08:49:00Z'))).toBe(37_000);
  },
);

test('a request names our version and the codings that we read', async () => {
  const { url, requests } = await startReceiver(() => ORDER);
  await submit({ url });
  expect(requests[0].headers).toMatchObject({
    'user-agent': `Postrider/${version}`,
    'accept-encoding': 'gzip, deflate, br',
  });
});

test.each([
  ['data.order.id', '{"order_id":"no","data":{"order":{"id":9007199254740993}}}', '9007199254740993'],
  ['orders.1.id', '{"orders":[{"id":"a"},{"id":"b"}]}', 'b'],
  ['data.length', '{"data":["a"]}', null],
  ['data.id', '{"order_id":"A-1","data":"id"}', null],
])('orderIdPath %s in %s', async (orderIdPath, body, orderId) => {
  const { url } = await startReceiver(() => ({ body }));
  const { result, lastError } = await submit({ url, policy: { orderIdPath } });
  expect(result.orderId).toBe(orderId);
  if (orderId === null) expect(lastError).toContain(orderIdPath);
});
