import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { connect } from 'node:net';
import { describe, expect, test } from 'vitest';
import { API_KEY, DELIVERIES } from './support/rest';
import { useStack } from './support/stack';

const stack = useStack();
const url = 'http://127.0.0.1:1/';
const failureOf = (promise) =>
  promise.then(
    () => expect.unreachable('It was accepted.'),
    (error) => error,
  );

async function rawStart(type, input, workflowId = randomUUID()) {
  const handle = await stack.temporal.workflow.start(type, {
    workflowId,
    taskQueue: stack.taskQueue,
    args: input === undefined ? [] : [input],
  });
  return (await failureOf(handle.result())).cause;
}

describe.concurrent('the same mistake gets the same code and message through the SDK, REST, the CLI and a raw start', () => {
  test.each([
    ['url: must be a full http', { url: 'shop.example/hooks' }],
    ['url: must be a full http', { url: 'ftp://shop.example/' }],
    ['url: must not hold a line break', { url: 'http://127.0.0.1:1/a\r\nb' }],
    ['url: required', { url: undefined }],
    ['url: give url or endpointId, not both', { endpointId: 'ep_1' }],
    ['url: holds a user or password', { url: 'http://me:hunter2@127.0.0.1:1/' }],
    ['headers.Authorization: is a credential', { headers: { Authorization: 'hunter2' } }],
    ['headers.cookie: is a credential', { headers: { cookie: 'hunter2' } }],
    ['headers.X-Note: must be printable ASCII with no line break', { headers: { 'X-Note': 'a\r\nX-Evil: 1' } }],
    ['headers."X Note": is not a valid header name', { headers: { 'X Note': 'a' } }],
    ['headers.Webhook-Id: is a header that Postrider sets itself', { headers: { 'Webhook-Id': 'a' } }],
    [
      'headers: must be at most 50',
      { headers: Object.fromEntries(Array.from({ length: 10_000 }, (_, n) => [`h${n}`, ''])) },
    ],
    ['policy: there is no policy named "hourly"', { policy: 'hourly' }],
    ['policy: must be the name of a policy', { policy: 7 }],
    ['policy.extends: there is no policy named', { policy: { extends: 'constructor' } }],
    ['policy.backoff.waitsMs: needs at least one wait', { policy: { backoff: { type: 'table', waitsMs: [] } } }],
    ['policy.retries: unknown field', { policy: { retries: 3 } }],
    ['maxAttempts: must be a whole number from 1 to 100', { maxAttempts: 101 }],
    ['deliverAt: must be an ISO 8601 time', { deliverAt: 'tomorrow' }],
    [
      'expiresAt: must be later than deliverAt',
      { deliverAt: '2040-01-02T00:00:00Z', expiresAt: '2040-01-01T00:00:00Z' },
    ],
    ['reference: must be valid Unicode with no NUL', { reference: 'a\0' }],
    ['eventtype: unknown field; the known ones are url,', { eventtype: 'a' }],
    ['payload: required', { body: undefined }],
    ['body: holds half a surrogate pair', { body: '\ud800' }],
    ['body: is 524289 bytes', { body: `${'é'.repeat(262_144)}a` }, 'payload_too_large'],
  ])('%s', async (words, fields, code = 'invalid_request') => {
    const request = { url, body: '{}', ...fields };
    const { message, ...fromSdk } = await failureOf(stack.client.send(request)).then(({ code, message }) => ({
      code,
      message,
    }));
    expect(fromSdk).toEqual({ code });
    expect(message).toContain(words);
    expect(message).not.toContain('hunter2');

    const fromRest = await stack.api('POST', DELIVERIES, request);
    expect(fromRest.headers.get('content-type')).toContain('application/problem+json');
    expect(fromRest).toMatchObject({ status: code === 'invalid_request' ? 400 : 413, body: { code, detail: message } });
    expect(await stack.cli(['send', '--request', '-'], JSON.stringify(request))).toEqual({
      code: 1,
      stdout: '',
      stderr: `${code}: ${message}\n`,
    });
    expect(await rawStart('webhookDelivery', request)).toMatchObject({ type: code, message });
  });
});

describe.concurrent('a raw start fails, and does not loop', () => {
  test.each([
    ['request: required', undefined],
    ['request: must be of type object', 'text'],
    ['request: must be of type object', null],
    ['payload: a workflow takes the exact text to send as body', { url, payload: {} }],
    ['expiresAt: must be an ISO 8601 time', { url, body: '', expiresAt: {} }],
    ['There is no delivery', { redrive: true }],
  ])('with %s (%j)', async (words, input) => {
    expect((await rawStart('webhookDelivery', input)).message).toContain(words);
  });

  test('under an id that is no delivery id', async () => {
    expect((await rawStart('webhookDelivery', { url, body: '' }, 'an id.')).message).toContain(
      'workflowId: must be 1 to 200',
    );
  });

  test('for a submission whose policy no retry policy can express; the SDK reports why', async () => {
    const request = { url, body: '', policy: 'tokencashflow' };
    const { message } = await rawStart('orderSubmission', request, 'inexpressible');
    expect(message).toContain('policy: a submission needs exponential backoff');
    await expect(stack.client.result('inexpressible')).rejects.toMatchObject({ code: 'invalid_request', message });
    await expect(stack.client.submit(request)).rejects.toMatchObject({ code: 'invalid_request', message });
  });
});

describe.concurrent('the SDK refuses a payload that JSON would change', () => {
  const circular = {};
  circular.self = circular;
  test.each([[{ id: 1n }], [circular], [{ items: new Map() }], [{ total: Number.NaN }], [() => {}]])(
    '%#',
    async (payload) => {
      await expect(stack.client.send({ url, payload })).rejects.toMatchObject({
        code: 'invalid_request',
        message: expect.stringMatching(/^payload: /),
      });
    },
  );

  test('and a body that is more than Temporal takes once it is escaped', async () => {
    await expect(stack.client.send({ url, body: '\x01'.repeat(400_000) })).rejects.toMatchObject({
      code: 'payload_too_large',
    });
  });
});

describe.concurrent('REST refuses', () => {
  /** The answer to a request of which only the head is sent. */
  async function answerToHead(headers) {
    const socket = connect(Number(new URL(stack.url).port), '127.0.0.1').on('error', () => {});
    socket.write(`POST ${DELIVERIES} HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer ${API_KEY}\r\n${headers}\r\n`);
    const [answer] = await once(socket, 'data');
    socket.destroy();
    return String(answer);
  }

  test('100 MB without reading it', async () => {
    expect(await answerToHead('Content-Length: 100000000\r\n')).toMatch(/^HTTP\/1.1 413 .*"code":"payload_too_large"/s);
  });

  test('10,000 headers', async () => {
    expect(await answerToHead('a:\r\n'.repeat(10_000).replaceAll('a:', 'ab: c'))).toMatch(
      /^HTTP\/1.1 431 .*"code":"headers_too_large"/s,
    );
  });

  test.each([
    [
      'payload: is circular or more than 256 levels deep',
      'POST',
      DELIVERIES,
      `{"url":"${url}","payload":${'['.repeat(100_000)}${']'.repeat(100_000)}}`,
    ],
    ['request: is not valid JSON', 'POST', DELIVERIES, '{"url":'],
    ['request: must be of type object', 'POST', DELIVERIES, '[]'],
    ['status.0: must be one of pending,', 'GET', `${DELIVERIES}?status=done`],
    ['limit: must be a whole number from 1 to 250', 'GET', `${DELIVERIES}?limit=251`],
    ['cursor: is not one of ours', 'GET', `${DELIVERIES}?cursor=abc`],
    ['state: unknown field', 'GET', `${DELIVERIES}?state=failed`],
    ['needs at least one filter', 'POST', `${DELIVERIES}/retry`, { dryRun: true }],
    ['waitMs: must be a whole number', 'POST', '/v1/submissions?waitMs=soon', { url, body: '' }],
    ['request: ', 'GET', `${DELIVERIES}/%E0%A4`],
  ])('with "%s"', async (words, method, path, body = undefined) => {
    expect(await stack.api(method, path, body)).toMatchObject({
      status: 400,
      body: { code: 'invalid_request', detail: expect.stringContaining(words) },
    });
  });

  test('an unknown endpoint or route with 404', async () => {
    expect((await stack.api('POST', DELIVERIES, { endpointId: 'ep_none', body: '' })).body).toMatchObject({
      status: 404,
      code: 'not_found',
    });
    expect((await stack.api('GET', '/v2/anything')).body).toMatchObject({ status: 404, code: 'not_found' });
  });
});
