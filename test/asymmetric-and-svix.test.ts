import { Webhook } from 'svix';
import { expect, test } from 'vitest';
import { standardSignature } from '../src/core/signing';
import { verify } from '../src/http/verify';
import { startReceiver } from './support/receiver';
import { ENDPOINTS } from './support/rest';
import { useStack } from './support/stack';

const stack = useStack();
// From Svix's server tests.
const PRIVATE_KEY = 'whsk_6Xb/dCcHpPea21PS1N9VY/NZW723CEc77N4rJCubMbfVKIDij2HKpMKkioLlX0dRqSKJp4AJ6p9lMicMFs6Kvg==';
const PUBLIC_KEY = `whpk_${Buffer.from(PRIVATE_KEY.slice(5), 'base64').subarray(32).toString('base64')}`;
const SIGNATURE = 'v1a,hnO3f9T8Ytu9HwrXslvumlUpqtNVqkhqw/enGzPCXe5BdqzCInXqYXFymVJaA7AZdpXwVLPo3mNl8EM+m7TBAg==';

async function endpointWith(settings) {
  const { url, requests } = await startReceiver();
  const endpoint = await stack.createEndpoint({ url, ...settings });
  const call = async (method, path, body) => (await stack.api(method, `${ENDPOINTS}/${endpoint.id}${path}`, body)).body;
  async function next() {
    await stack.reaches(await stack.send({ endpointId: endpoint.id }), 'success');
    return requests.at(-1);
  }
  /** Which of these keys verify the next delivery. */
  async function verifying(...keys) {
    const { body, headers } = await next();
    const attempts = await Promise.allSettled(keys.map(async (key) => verify(body, headers, key)));
    return attempts.map(({ status }) => status === 'fulfilled');
  }
  return { endpoint, call, next, verifying };
}

test('the public Ed25519 vector is signed and verified', () => {
  const [id, timestamp, body] = ['msg_p5jXN8AQM9LWM0D4loKWxJek', '1614265330', '{"test": 2432232314}'];
  expect(standardSignature(PRIVATE_KEY, id, timestamp, body)).toBe(SIGNATURE);
  const check = (signature, text = body, options = {}) =>
    verify(text, { 'webhook-id': id, 'webhook-timestamp': timestamp, 'webhook-signature': signature }, PUBLIC_KEY, {
      toleranceMs: Infinity,
      ...options,
    });
  expect(check(`v1a,AA== ${SIGNATURE}`).id).toBe(id);
  expect(() => check(SIGNATURE, '{}')).toThrow('does not match');
  expect(() => check(standardSignature(PUBLIC_KEY, id, timestamp, body))).toThrow('does not match');
  expect(() => check(SIGNATURE, body, { signature: 'opentiendas' })).toThrow('only the standard signature');
});

test('an imported private key gives its public one, and never comes back', async () => {
  const { endpoint, call, verifying } = await endpointWith({ secret: PRIVATE_KEY });
  expect(endpoint).toMatchObject({ signing: 'ed25519', publicKey: PUBLIC_KEY, secret: PUBLIC_KEY });
  expect(await call('GET', '/secret')).toEqual({ secret: PUBLIC_KEY });
  expect(await verifying(PUBLIC_KEY)).toEqual([true]);
  expect((await call('PATCH', '', { secret: PRIVATE_KEY, signing: 'hmac' })).detail).toMatch(/^secret: /);
});

test('a change of signing overlaps as a rotation does, and a rotation and a PUT keep the kind', async () => {
  const { endpoint, call, verifying } = await endpointWith({});
  const { publicKey: first } = await call('PATCH', '', { signing: 'ed25519' });
  const { secret: second } = await call('POST', '/rotate-secret');
  expect(await verifying(endpoint.secret, first, second)).toEqual([true, true, true]);
  const { secret: third } = await call('POST', '/rotate-secret', { overlapMs: 0 });
  expect((await call('PUT', '', { account: endpoint.account, url: endpoint.url })).publicKey).toBe(third);
  expect(await verifying(endpoint.secret, first, second, third)).toEqual([false, false, false, true]);
});

test("a policy's own HMAC is left out where there is no shared secret", async () => {
  const { next } = await endpointWith({ signing: 'ed25519', policy: 'simpler-webhook' });
  const { headers } = await next();
  expect([headers['x-simpler-crc'], headers['webhook-signature']]).toEqual([
    undefined,
    expect.stringMatching(/^v1a,\S+$/),
  ]);
});

test('the svix package verifies from the svix- headers alone', async () => {
  const { endpoint, next } = await endpointWith({ policy: 'svix' });
  const { body, headers } = await next();
  const own = Object.fromEntries(Object.entries(headers).filter(([name]) => name.startsWith('svix-')));
  expect(new Webhook(endpoint.secret).verify(body, own)).toEqual({});
  const { data } = (await stack.api('GET', '/v1/policies')).body;
  expect(data.find(({ name }) => name === 'svix')).toMatchObject({
    timeoutMs: 15_000,
    waitsMs: [5, 300, 1800, 7200, 18_000, 36_000, 36_000].map((seconds) => seconds * 1000),
  });
});
