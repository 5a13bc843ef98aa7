import { setTimeout } from 'node:timers/promises';
import { brotliCompressSync, gzipSync } from 'node:zlib';
import { Webhook } from 'standardwebhooks';
import { describe, expect, test } from 'vitest';
import { makeCertificate } from './support/certificate';
import { freePort } from './support/ports';
import { startRawReceiver } from './support/raw-receiver';
import { inTurn, ORDER, startReceiver } from './support/receiver';
import { DELIVERIES, SIGNING_SECRET } from './support/rest';
import { QUICK, useStack } from './support/stack';
import { until } from './support/until';

const stack = useStack({
  resolver: (hostname) =>
    hostname === 'slow.example' ? new Promise(() => {}) : Promise.reject(new Error('ENOTFOUND')),
});
const QUICK_ORDER = { backoff: { type: 'exponential', initialMs: 20, factor: 1, maxMs: 20 } };
const gzipped = (body) => ({ headers: { 'content-encoding': 'gzip' }, body });
const labelled = (charset, text, encoding = 'latin1') => ({
  headers: { 'content-type': `application/json; charset=${charset}` },
  body: Buffer.from(text, encoding),
});

async function deliver(url, policy = {}) {
  const { id } = await stack.client.send({ url, payload: {}, policy: { ...QUICK, ...policy } });
  await stack.client.result(id);
  return stack.read(id);
}

async function submit(url, policy = {}) {
  const { status, body } = await stack.api('POST', '/v1/submissions', {
    url,
    payload: {},
    policy: { ...QUICK_ORDER, ...policy },
  });
  expect(status).toBe(200);
  return body;
}

describe.concurrent('the bytes that are sent', () => {
  test.each([
    '{"id":9007199254740993}',
    '{"z":1,"10":2,"2":3,"a":1.0}',
    '{ "b":"\\u00e9", "a":"<\\/x>" }',
    'null',
    '1e400',
  ])('are exactly %s in every attempt and round, in the log and under the signature', async (payload) => {
    const receiver = await startReceiver(inTurn(500, 200));
    const { body } = await stack.api(
      'POST',
      DELIVERIES,
      `{"payload": ${payload} ,"url":"${receiver.url}","policy":${JSON.stringify(QUICK)}}`,
    );
    await stack.reaches(body.id, 'success');
    await stack.api('POST', `${DELIVERIES}/${body.id}/retry`);
    expect((await stack.reaches(body.id, 'success', 2)).body).toBe(payload);
    expect(receiver.requests.map((request) => request.body)).toEqual([payload, payload, payload]);
    for (const request of receiver.requests) new Webhook(SIGNING_SECRET).verify(request.body, request.headers);
  });

  test.each(['', '\ufeffa=1\r\n\0', '€'.repeat(174_762)])('are the text of body (%#)', async (body) => {
    const receiver = await startReceiver();
    const record = await stack.reaches(await stack.send({ url: receiver.url, body }), 'success');
    expect([record.body === body, receiver.requests[0].body === body]).toEqual([true, true]);
  });
});

describe.concurrent("a webhook's answer", () => {
  test.each([
    ['drips for ever', 500, 'x'],
    ['streams for ever', 1, 'x'.repeat(50_000)],
  ])('that %s keeps its status and a bounded excerpt, and its socket is closed', async (_name, everyMs, chunk) => {
    const receiver = await startRawReceiver((socket) => {
      socket.write('HTTP/1.1 200 OK\r\n\r\nx');
      const timer = setInterval(() => socket.write(chunk), everyMs);
      socket.on('close', () => clearInterval(timer));
    });
    const { status, attempts } = await deliver(receiver.url);
    expect({ status, attempts }).toMatchObject({ status: 'success', attempts: [{ statusCode: 200, error: null }] });
    expect(attempts[0].responseBody).toMatch(/^x{1,16384}$/);
    await until(() => receiver.sockets[0].closed);
  });

  test.each([
    ['gzip', gzipped(gzipSync('thanks')), 'thanks'],
    ['a gzip bomb', gzipped(gzipSync(Buffer.alloc(50_000_000, 'a'))), 'a'.repeat(16_384)],
    ['bytes falsely labelled gzip', gzipped(Buffer.from([0xff, 0xfe, 0x80])), '\ufffd\ufffd\ufffd'],
    ['JSON with no body', { headers: { 'content-type': 'application/json' } }, ''],
    ['Latin-1', labelled('ISO-8859-1', 'reçu'), 'reçu'],
    ['an unknown charset', labelled('nonsense', 'reçu', 'utf8'), 'reçu'],
    ['a broken Content-Type', { headers: { 'content-type': ';;' }, body: 'reçu' }, 'reçu'],
    ['204', 204, ''],
    ['text with a NUL', { body: 'a\0b' }, 'a\0b'],
    ['64 KiB and a close', { headers: { connection: 'close' }, body: 'b'.repeat(65_536) }, 'b'.repeat(16_384)],
    ['1 MiB and a close', { headers: { connection: 'close' }, body: '€'.repeat(350_000) }, '€'.repeat(5461)],
  ])('of %s is delivered once, with a readable excerpt', async (_name, answer, excerpt) => {
    const receiver = await startReceiver(() => answer);
    expect(await deliver(receiver.url)).toMatchObject({ status: 'success', attempts: [{ responseBody: excerpt }] });
    expect(receiver.requests).toHaveLength(1);
  });

  test('that breaks off after a 2xx status is a success', async () => {
    const receiver = await startRawReceiver((socket) =>
      socket.end('HTTP/1.1 200 OK\r\nContent-Length: 100\r\n\r\nhalf'),
    );
    expect(await deliver(receiver.url)).toMatchObject({
      status: 'success',
      mayHaveArrived: false,
      attempts: [{ responseBody: 'half' }],
    });
  });

  test('after 103 Early Hints is read', async () => {
    const receiver = await startRawReceiver((socket) =>
      socket.write('HTTP/1.1 103 Early Hints\r\n\r\nHTTP/1.1 204 No Content\r\n\r\n'),
    );
    expect((await deliver(receiver.url)).attempts).toMatchObject([{ statusCode: 204 }]);
  });

  test.each([301, 302, 307, 308])('of %d is not followed', async (status) => {
    const receiver = await startReceiver(({ path }) =>
      path === '/' ? { status, headers: { location: '/moved' } } : 200,
    );
    const record = await deliver(receiver.url, { maxAttempts: 1 });
    expect(record).toMatchObject({
      status: 'permanently_failed',
      attempts: [{ statusCode: status, location: '/moved', mayHaveArrived: false }],
    });
    expect(receiver.requests.map(({ path }) => path)).toEqual(['/']);
  });

  test('that comes after the limit is aborted before the retry, which has the same id and body', async () => {
    const receiver = await startReceiver(({ count }) =>
      count === 1 ? 'hold' : receiver.requests[0].response.closed ? 200 : 409,
    );
    const record = await deliver(receiver.url, { timeoutMs: 3000 });
    expect(record).toMatchObject({
      mayHaveArrived: true,
      attempts: [{ statusCode: null, error: { code: 'timeout' }, mayHaveArrived: true }, { statusCode: 200 }],
    });
    expect(receiver.requests.map(({ id, body }) => [id, body])).toEqual(Array(2).fill([record.id, '{}']));
  });

  test('on a kept-alive socket that is reset may have arrived, and is retried under the same id', async () => {
    const answer = 'HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n';
    const receiver = await startRawReceiver((socket, count) =>
      count === 2 ? socket.resetAndDestroy() : socket.write(answer),
    );
    await deliver(receiver.url);
    const record = await deliver(receiver.url);
    expect(record.attempts).toMatchObject([{ error: { code: 'reset' }, mayHaveArrived: true }, { statusCode: 200 }]);
    expect(receiver.requests.slice(1).map((request) => request.includes(record.id))).toEqual([true, true]);
  });
});

describe.concurrent('a failed attempt names its cause', () => {
  const raw = async (text) => (await startRawReceiver((socket) => socket.write(text))).url;
  test.each([
    ['refused', 'nothing is listening', false, async () => `http://127.0.0.1:${await freePort()}`],
    ['dns', 'could not be resolved', false, () => 'https://missing.example/'],
    ['timeout', 'Connecting took longer than 300 ms', false, () => 'https://slow.example/', { dialTimeoutMs: 300 }],
    [
      'timeout',
      'no connection within 300 ms',
      false,
      () => 'https://slow.example/',
      { timeoutMs: 300, dialTimeoutMs: 9999 },
    ],
    [
      'timeout',
      'TLS handshake took longer than 300 ms',
      false,
      async () => (await raw('')).replace('http', 'https'),
      { tlsTimeoutMs: 300 },
    ],
    ['tls', 'self-signed certificate', false, async () => (await startReceiver(undefined, makeCertificate())).url],
    ['tls', 'TLS handshake failed', false, async () => (await startReceiver()).url.replace('http', 'https')],
    ['protocol', 'not valid HTTP', true, () => raw('220 mail ready\r\n')],
    [
      'protocol',
      'headers are too large: over 64 KiB',
      true,
      () => raw(`HTTP/1.1 200 OK\r\nX: ${'y'.repeat(100_000)}\r\n\r\n`),
    ],
  ])('%s: %s', async (code, words, mayHaveArrived, urlOf, policy = {}) => {
    const { attempts, lastError } = await deliver(await urlOf(), { maxAttempts: 1, ...policy });
    expect(attempts).toMatchObject([{ statusCode: null, error: { code, message: lastError }, mayHaveArrived }]);
    expect(lastError).toContain(words);
  });
});

describe.concurrent("a submission's answer", () => {
  test.each([
    ['a string', { status: 201, body: '{"order_id":"A-1"}' }, 'A-1'],
    ['a big number', { body: '{"x":{"order_id":1},"order_id": 9007199254740993 }' }, '9007199254740993'],
    ['zero', { body: '{"order_id":0}' }, '0'],
    ['after a byte-order mark', { body: '\ufeff{"order_id":"B"}' }, 'B'],
    ['in gzip', gzipped(gzipSync('{"order_id":"C"}')), 'C'],
    ['in brotli', { headers: { 'content-encoding': 'br' }, body: brotliCompressSync('{"order_id":"D"}') }, 'D'],
    ['in Latin-1', labelled('ISO-8859-1', '{"order_id":"Nº-7"}'), 'Nº-7'],
    ['in Windows-1252', labelled('"windows-1252"', '{"order_id":"\x80-7"}'), '€-7'],
    ['in UTF-16', labelled('utf-16', '\ufeff{"order_id":"Nº-7"}', 'utf16le'), 'Nº-7'],
    ['beside text that cannot be decoded', labelled('utf-8', '{"order_id":"F","note":"reçu"}'), 'F'],
    ['after 500 KB', { body: JSON.stringify({ pad: 'p'.repeat(500_000), order_id: 'E' }) }, 'E'],
  ])('gives its order_id: %s', async (_name, answer, orderId) => {
    const receiver = await startReceiver(() => answer);
    const { status, result } = await submit(receiver.url);
    expect({ status, result }).toMatchObject({
      status: 'success',
      result: { orderId, statusCode: answer.status ?? 200 },
    });
    expect(result.body.length).toBeLessThanOrEqual(65_536);
  });

  test('is shown in its declared charset', async () => {
    const receiver = await startReceiver(() => ({ status: 422, ...labelled('iso-8859-1', 'refusé') }));
    expect(await submit(receiver.url)).toMatchObject({
      result: { body: 'refusé' },
      attempts: [{ responseBody: 'refusé' }],
    });
  });

  test.each([
    ['no charset', { body: Buffer.from('{"order_id":"Nº-7"}', 'latin1') }],
    ['the wrong charset', labelled('utf-8', '{"order_id":"Nº-7"}')],
    ['an unknown charset', labelled('nonsense', '{"order_id":"Nº-7"}')],
  ])('is no success if its id cannot be decoded: %s', async (_name, answer) => {
    const receiver = await startReceiver(() => answer);
    expect(await submit(receiver.url)).toMatchObject({
      reason: 'malformed_response',
      mayHaveArrived: true,
      lastError: expect.stringContaining('charset'),
      result: { orderId: null },
    });
  });

  test.each([
    ['an order id', ORDER, false],
    ['400', 400, false],
    ['409', 409, false],
    ['a 200 without an id', { body: 'thanks' }, true],
    ['303', { status: 303, headers: { location: '/orders/1' } }, true],
    ['500', 500, true],
    ['504', 504, true],
  ])('of %s says whether the order may exist', async (_name, answer, mayHaveArrived) => {
    const receiver = await startReceiver(() => answer);
    expect(await submit(receiver.url, { maxAttempts: 1 })).toMatchObject({
      mayHaveArrived,
      attempts: [{ mayHaveArrived }],
    });
  });

  test('of 409 does not lift the doubt that a 504 left', async () => {
    const receiver = await startReceiver(inTurn(504, 409));
    expect(await submit(receiver.url)).toMatchObject({
      reason: 'rejected',
      mayHaveArrived: true,
      attempts: [{ mayHaveArrived: true }, { mayHaveArrived: false }],
    });
  });

  test.each([
    ...[301, 400, 404, 408, 422, 429].map((status) => [status, { status, body: 'no' }, 'rejected']),
    ['204', 204, 'malformed_response'],
    ['JSON with no body', { headers: { 'content-type': 'application/json' } }, 'malformed_response'],
    ...['<html>', 'null', '{}', '{"order_id":""}', '{"order_id":null}', '{"order_id":["A"]}'].map((body) => [
      body,
      { body },
      'malformed_response',
    ]),
    ['3 MiB', { body: JSON.stringify({ order_id: 'A', pad: 'p'.repeat(3 * 1024 * 1024) }) }, 'malformed_response'],
  ])('of %s ends it under simpler-submit, with one request', async (_name, answer, reason) => {
    const receiver = await startReceiver(() => answer);
    const order = await stack.client.submit({ url: receiver.url, payload: {} });
    expect(order).toMatchObject({
      status: 'permanently_failed',
      reason,
      policy: 'simpler-submit',
      attemptCount: 1,
      result: { orderId: null },
    });
    await setTimeout(1200);
    expect(receiver.requests).toHaveLength(1);
  });

  test.each([
    ['a reset', 'reset', (response) => response.write('{"order_id":"A"', () => response.destroy())],
    ['the time limit', 'timeout', (response) => response.write('{"order_id":"A"')],
  ])('that is cut off by %s is retried, and may have arrived', async (_name, code, begin) => {
    const receiver = await startReceiver(({ count, response }) => {
      if (count > 1) return ORDER;
      begin(response);
      return 'hold';
    });
    expect(await submit(receiver.url, { timeoutMs: 3000 })).toMatchObject({
      status: 'success',
      attempts: [{ statusCode: 200, error: { code }, mayHaveArrived: true }, { error: null }],
    });
  });
});
