import { once } from 'node:events';
import { connect, type Socket } from 'node:net';
import { buildConnector, Client } from 'undici';
import { messageOf } from '../core/errors';
import type { Policy } from '../core/policy-schema';
import { formatDuration } from '../core/time';
import type { AddressGuard } from './address-guard';
import { SendError } from './attempt-error';

/** Node's 250 ms gives up on a distant host's first address too early. */
const ADDRESS_ATTEMPT_MS = 2000;

export interface Route {
  guard: AddressGuard;
  /** An HTTP proxy to tunnel through with CONNECT. */
  proxy?: URL;
}

type Limits = Pick<Policy, 'dialTimeoutMs' | 'tlsTimeoutMs'>;
type Addresses = Awaited<ReturnType<AddressGuard['resolve']>>;

/** Opens connections for undici, whose own connector has no guard and one limit for DNS, TCP and TLS together. */
export function createConnector(
  { guard, proxy }: Route,
  limits: Limits,
  onOpen: (socket: Socket) => void,
): buildConnector.connector {
  const startTls = buildConnector({ timeout: 0, maxCachedSessions: 1000 });

  async function open(options: buildConnector.Options): Promise<Socket> {
    const secure = options.protocol === 'https:';
    const port = Number(options.port) || (secure ? 443 : 80);
    const socket = await within(limits.dialTimeoutMs, 'Connecting', async (signal) => {
      const addresses = await guard.resolve(options.hostname);
      signal.throwIfAborted();
      return proxy ? tunnel(proxy, addresses, port, signal) : dial(options.hostname, addresses, port, signal);
    });
    onOpen(socket);
    if (!secure) return socket;
    return within(limits.tlsTimeoutMs, 'The TLS handshake', (signal) => {
      signal.addEventListener('abort', () => socket.destroy());
      return new Promise<Socket>((resolve, reject) => {
        startTls({ ...options, httpSocket: socket }, (error, secured) => {
          if (!error) return resolve(secured);
          const cause = (error as { reason?: string }).reason ?? messageOf(error);
          reject(new SendError('tls', `The TLS handshake failed: ${cause.slice(0, 300)}.`));
        });
      });
    });
  }

  return (options, callback) => {
    open(options).then(
      (socket) => callback(null, socket),
      (error) => callback(error, null),
    );
  };
}

async function dial(host: string, addresses: Addresses, port: number, signal: AbortSignal): Promise<Socket> {
  const socket = connect({
    host,
    port,
    signal,
    lookup: (_host, _options, callback) => process.nextTick(callback, null, addresses),
    autoSelectFamily: true,
    autoSelectFamilyAttemptTimeout: ADDRESS_ATTEMPT_MS,
    noDelay: true,
    keepAlive: true,
    keepAliveInitialDelay: 60_000,
  });
  await once(socket, 'connect');
  return socket;
}

/** Asks the proxy for the address that the guard checked, not for the name, which the proxy might resolve otherwise. */
async function tunnel(proxy: URL, addresses: Addresses, port: number, signal: AbortSignal): Promise<Socket> {
  const { address, family } = addresses.find((candidate) => candidate.family === 4) ?? addresses[0];
  const target = `${family === 6 ? `[${address}]` : address}:${port}`;
  const login = Buffer.from(decodeURIComponent(`${proxy.username}:${proxy.password}`)).toString('base64');
  const headers = { host: target, 'proxy-authorization': proxy.username ? `Basic ${login}` : undefined };
  const client = new Client(proxy.origin);
  try {
    const { statusCode, socket } = await client.connect({ path: target, headers, signal });
    if (statusCode === 200) return socket as Socket;
    socket.on('error', () => {}).destroy();
    throw new Error(`it answered ${statusCode}`);
  } catch (error) {
    throw new SendError(
      'proxy',
      `The outbound proxy did not connect (${messageOf(error)}). Check POSTRIDER_PROXY_URL.`,
      { cause: error },
    );
  } finally {
    void client.destroy();
  }
}

function within<T>(limitMs: number, step: string, work: (signal: AbortSignal) => Promise<T>): Promise<T> {
  const controller = new AbortController();
  return new Promise<T>((resolve, reject) => {
    const timer = setTimeout(() => {
      reject(new SendError('timeout', `${step} took longer than ${formatDuration(limitMs)}.`));
      controller.abort();
    }, limitMs);
    work(controller.signal)
      .then(resolve, reject)
      .finally(() => clearTimeout(timer));
  });
}
