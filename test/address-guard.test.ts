import { once } from 'node:events';
import { createServer } from 'node:http';
import { connect } from 'node:net';
import { describe, expect, test } from 'vitest';
import { AddressGuard } from '../src/http/address-guard';
import { makeCertificate } from './support/certificate';
import { startReceiver } from './support/receiver';
import { useStack } from './support/stack';

// No public address is ever dialled: where a name resolves to one, the stack sends through a proxy on loopback.
const PUBLIC = { address: '93.184.215.14', family: 4 };
const LOOPBACK = { address: '127.0.0.1', family: 4 };

async function deliver(stack, url) {
  const { id } = await stack.client.send({ url, payload: {}, maxAttempts: 1 });
  await stack.client.result(id);
  return stack.read(id);
}

function expectBlocked(record) {
  expect(record).toMatchObject({
    status: 'permanently_failed',
    reason: 'blocked_destination',
    attempts: [{ error: { code: 'blocked' }, mayHaveArrived: false }],
  });
  expect(record.lastError).toContain('POSTRIDER_ALLOW_NETWORKS');
}

describe('which addresses are permitted', () => {
  const closed =
    '0.0.0.0 10.1.2.3 100.64.0.1 127.0.0.2 169.254.1.1 172.16.0.1 192.168.1.1 198.18.0.1 224.0.0.1 255.255.255.255';
  const closed6 = ':: ::1 ::7f00:1 ::ffff:10.0.0.1 64:ff9b::a00:1 2002:a00:1:: fc00::1 fe80::1 fec0::1 ff02::1';

  test('by default, only public ones', () => {
    const guard = new AddressGuard();
    expect(`${closed} ${closed6}`.split(' ').filter((address) => guard.permits(address))).toEqual([]);
    expect(
      [PUBLIC.address, '172.32.0.1', '2606:2800::1', `::ffff:${PUBLIC.address}`].every((address) =>
        guard.permits(address),
      ),
    ).toBe(true);
  });

  test('and those in the allowed networks', () => {
    const guard = new AddressGuard(['10.1.0.0/16', 'fc00::/7', '192.168.1.1']);
    expect(`${closed} ${closed6}`.split(' ').filter((address) => guard.permits(address))).toEqual([
      '10.1.2.3',
      '192.168.1.1',
      'fc00::1',
    ]);
    expect(() => new AddressGuard(['10/8'])).toThrow('POSTRIDER_ALLOW_NETWORKS: "10/8" is not a network');
  });
});

describe.concurrent('with the guard on', () => {
  const stack = useStack({ allowNetworks: [], resolver: async () => [LOOPBACK] });

  test.each(['127.0.0.1', '[::ffff:127.0.0.1]', '[::ffff:7f00:1]', '2130706433', '0x7f.1', 'inside.example'])(
    '%s is refused, and no connection is opened',
    async (host) => {
      const receiver = await startReceiver();
      let connections = 0;
      receiver.server.on('connection', () => connections++);
      expectBlocked(await deliver(stack, `http://${host}:${receiver.port}/`));
      expect(connections).toBe(0);
    },
  );
});

describe('through a proxy', () => {
  const lookUps = [];
  const tunnels = [];
  // Whatever address is asked for, the tunnel leads to that port on loopback.
  const proxy = createServer().on('connect', (request, socket) => {
    tunnels.push([request.url, request.headers['proxy-authorization']]);
    const port = Number(request.url.split(':')[1]);
    if (port === 80) return socket.end('HTTP/1.1 403 Forbidden\r\n\r\n');
    socket.write('HTTP/1.1 200 OK\r\n\r\n');
    socket
      .on('error', () => {})
      .pipe(connect(port, '127.0.0.1').on('error', () => {}))
      .pipe(socket);
  });
  const stack = useStack(async () => {
    await once(proxy.listen(0, '127.0.0.1').unref(), 'listening');
    async function resolver(hostname) {
      lookUps.push(hostname);
      if (hostname === 'both.example') return [PUBLIC, LOOPBACK];
      return hostname === 'turns.example' && lookUps.filter((name) => name === hostname).length > 1
        ? [LOOPBACK]
        : [PUBLIC];
    }
    return { allowNetworks: [], resolver, proxyUrl: `http://me:p%40ss@127.0.0.1:${proxy.address().port}` };
  });

  test.each([
    ['fdshop.example', 'fdshop.example'],
    ['bücher.example', 'xn--bcher-kva.example'],
  ])('%s is allowed, and the look-up, Host and TLS use %s', async (host, ascii) => {
    const receiver = await startReceiver();
    expect((await deliver(stack, `http://${host}:${receiver.port}/`)).status).toBe('success');
    expect(lookUps.at(-1)).toBe(ascii);
    expect(receiver.requests[0].headers.host).toBe(`${ascii}:${receiver.port}`);
    expect(tunnels.at(-1)).toEqual([`${PUBLIC.address}:${receiver.port}`, `Basic ${btoa('me:p@ss')}`]);

    const names = [];
    const secure = await startReceiver(undefined, {
      ...makeCertificate(),
      SNICallback: (name, done) => done(null, void names.push(name)),
    });
    expect((await deliver(stack, `https://${host}:${secure.port}/`)).lastError).toContain('self-signed');
    expect(names).toEqual([ascii]);
  });

  test('a name with a public and a loopback address is refused, and no connection is opened', async () => {
    const before = tunnels.length;
    expectBlocked(await deliver(stack, 'http://both.example/'));
    expect(tunnels).toHaveLength(before);
  });

  test('a name that turns to loopback is dialled at the address that was checked, and refused from then on', async () => {
    const receiver = await startReceiver(() => ({ headers: { connection: 'close' } }));
    expect((await deliver(stack, `http://turns.example:${receiver.port}/`)).status).toBe('success');
    expect(tunnels.at(-1)[0]).toBe(`${PUBLIC.address}:${receiver.port}`);
    expectBlocked(await deliver(stack, `http://turns.example:${receiver.port}/`));
    expect(receiver.requests).toHaveLength(1);
  });

  test("the proxy's refusal is named as such", async () => {
    const { attempts } = await deliver(stack, 'http://fdshop.example/');
    expect(attempts[0].error).toEqual({ code: 'proxy', message: expect.stringContaining('it answered 403') });
  });
});
