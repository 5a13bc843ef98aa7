import { createHmac } from 'node:crypto';
import { Webhook } from 'standardwebhooks';
import { describe, expect, test } from 'vitest';
import { standardSignature } from '../src/core/signing';
import { verify } from '../src/http/verify';
import { startReceiver } from './support/receiver';
import { ENDPOINTS, SIGNING_SECRET } from './support/rest';
import { useStack } from './support/stack';

const stack = useStack();
const hmac = (algorithm, secret, body, encoding = 'hex') => createHmac(algorithm, secret).update(body).digest(encoding);

async function arrival(request) {
  const receiver = await startReceiver();
  const id = await stack.send({ url: receiver.url, payload: { é: '€' }, ...request });
  await stack.reaches(id, 'success');
  return receiver.requests[0];
}

// From the tests of the Standard Webhooks JavaScript library, and from Svix's documentation.
test.each([
  [
    'whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw',
    'msg_p5jXN8AQM9LWM0D4loKWxJek',
    '1614265330',
    '{"test": 2432232314}',
    'v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE=',
  ],
  [
    'whsec_plJ3nmyCDGBKInavdOK15jsl',
    'msg_loFOjxBNrRLzqYUf',
    '1731705121',
    '{"event_type":"ping","data":{"success":true}}',
    'v1,rAvfW3dJ/X/qxhsaXPOyyCGmRKsaKWcsNccKXlIktD0=',
  ],
])('the public vector for %s is signed and verified', (secret, id, timestamp, body, signature) => {
  expect(standardSignature(secret, id, timestamp, body)).toBe(signature);
  const headers = { 'Webhook-Id': id, 'Webhook-Timestamp': timestamp, 'Webhook-Signature': `v1,other ${signature}` };
  expect(verify(body, headers, secret, { toleranceMs: Number.POSITIVE_INFINITY })).toEqual({
    header: 'webhook-signature',
    id,
  });
  expect(() => verify(body, headers, secret)).toThrow(expect.objectContaining({ code: 'stale_timestamp' }));
});

describe.concurrent('what the receiver sees', () => {
  test.each([
    ['standard', () => ({})],
    ['simpler-submit', (id, body) => ({ 'idempotency-key': id, 'x-simpler-crc': hmac('sha1', SIGNING_SECRET, body) })],
    ['simpler-webhook', (id, body) => ({ 'idempotency-key': id, 'x-simpler-crc': hmac('sha1', SIGNING_SECRET, body) })],
    ['opentiendas', (_id, body) => ({ 'x-signature': `sha256=${hmac('sha256', SIGNING_SECRET, body)}` })],
    ['tokencashflow', (id) => ({ 'x-tcf-delivery': id })],
  ])('%s adds its own headers to those that standardwebhooks verifies', async (name, ownHeaders) => {
    const { id, headers, body } = await arrival({ policy: { extends: name, initialDelayMs: 0 } });
    expect(new Webhook(SIGNING_SECRET).verify(body, headers)).toEqual({ é: '€' });
    expect(verify(Buffer.from(body), new Headers(headers), SIGNING_SECRET).id).toBe(id);
    const own = Object.entries(headers).filter(([header]) => /^(x-|idempotency)/.test(header));
    expect(Object.fromEntries(own)).toEqual(ownHeaders(id, body));
    expect(headers['content-type']).toBe('application/json');
  });

  test.each(['simpler-webhook', 'opentiendas'])("verify accepts %s's own header only when told to", async (name) => {
    const { headers, body } = await arrival({ policy: { extends: name, initialDelayMs: 0 } });
    const own = Object.fromEntries(Object.entries(headers).filter(([header]) => !header.startsWith('webhook-')));
    const options = { signature: name };
    expect(() => verify(body, own, SIGNING_SECRET)).toThrow(expect.objectContaining({ code: 'missing_signature' }));
    expect(verify(body, own, SIGNING_SECRET, options)).toEqual({ header: expect.stringMatching(/^X-Si/), id: null });
    expect(() => verify(`${body} `, own, SIGNING_SECRET, options)).toThrow('does not match');
  });

  test.each(['tokencashflow', 'hourly', 'constructor'])('verify has no signature by the name of %s', (signature) => {
    expect(() => verify('', {}, SIGNING_SECRET, { signature })).toThrow('one of standard, simpler-submit');
  });

  test("a custom policy keeps a platform's headers, and the caller's cannot replace them", async () => {
    const signature = { header: 'X-Shop-Hmac', algorithm: 'sha512', encoding: 'base64', prefix: 'v2=' };
    const { headers, body } = await arrival({
      policy: { signature, eventTypeHeader: 'X-Shop-Topic' },
      eventType: 'pedido.añadido\r\n',
      contentType: 'application/vnd.shop+json',
      headers: { 'x-shop-hmac': 'forged', 'X-Trace': 't1' },
    });
    expect(headers).toMatchObject({
      'x-shop-hmac': `v2=${hmac('sha512', SIGNING_SECRET, body, 'base64')}`,
      'x-shop-topic': 'pedido.a%C3%B1adido%0D%0A',
      'x-trace': 't1',
      'content-type': 'application/vnd.shop+json',
    });
    expect(verify(body, headers, SIGNING_SECRET, { signature }).header).toBe('X-Shop-Hmac');
  });

  test('verify refuses parsed JSON, an empty secret, a wrong one and no signature', async () => {
    const { headers, body } = await arrival({});
    expect(() => verify(JSON.parse(body), headers, SIGNING_SECRET)).toThrow('not parsed JSON');
    expect(() => verify(body, headers, '')).toThrow('secret is empty');
    expect(() => verify(body, headers, 'another')).toThrow(expect.objectContaining({ code: 'wrong_signature' }));
    expect(() => verify(body, {}, SIGNING_SECRET)).toThrow(expect.objectContaining({ code: 'missing_signature' }));
  });

  test("after a rotation both secrets sign, the policy's own header keeps the old one, and then the old one stops", async () => {
    const receiver = await startReceiver();
    const { id } = await stack.createEndpoint({
      url: receiver.url,
      secret: 'a plain secret',
      policy: 'simpler-webhook',
    });
    const next = async () => {
      await stack.reaches(await stack.send({ endpointId: id }), 'success');
      return receiver.requests.at(-1);
    };
    const { secret } = (await stack.api('POST', `${ENDPOINTS}/${id}/rotate-secret`)).body;
    const during = await next();
    expect(new Webhook(secret).verify(during.body, during.headers)).toEqual({});
    expect(new Webhook('a plain secret', { format: 'raw' }).verify(during.body, during.headers)).toEqual({});
    expect(during.headers['x-simpler-crc']).toBe(hmac('sha1', 'a plain secret', '{}'));

    const third = (await stack.api('POST', `${ENDPOINTS}/${id}/rotate-secret`, { overlapMs: 1 })).body.secret;
    await new Promise((resolve) => setTimeout(resolve, 5));
    const after = await next();
    expect(after.headers['webhook-signature']).toBe(
      standardSignature(third, after.id, after.headers['webhook-timestamp'], '{}'),
    );
    expect(after.headers['x-simpler-crc']).toBe(hmac('sha1', third, '{}'));
  });
});
