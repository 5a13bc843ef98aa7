import { once } from 'node:events';
import { connect, isIP, type Socket } from 'node:net';
import querystring from 'node:querystring';
import { createSecureContext, type SecureContextOptions } from 'node:tls';
import { buildConnector, Client } from 'undici';
import { messageOf } from '../core/errors';
import type { Policy } from '../core/policy-schema';
import { formatDuration } from '../core/time';
import type { AddressGuard } from './address-guard';
import { tidyAnswerHeads } from './answer-head';
import { SendError } from './attempt-error';

/** Node's 250 ms gives up on a distant host's first address too early. */
const ADDRESS_ATTEMPT_MS = 2000;

export interface Route {
  guard: AddressGuard;
  /** An HTTP proxy to tunnel through with CONNECT. */
  proxy?: URL;
}

/** The authorities to trust in place of the public ones, and the certificate to present. */
export type TlsIdentity = Pick<SecureContextOptions, 'ca' | 'cert' | 'key'>;

type Limits = Pick<Policy, 'dialTimeoutMs' | 'tlsTimeoutMs'>;
type Addresses = Awaited<ReturnType<AddressGuard['resolve']>>;

/** Opens connections for undici, whose own connector has no guard and one limit for DNS, TCP and TLS together. */
export function createConnector(
  { guard, proxy }: Route,
  limits: Limits,
  tls: TlsIdentity | undefined,
  onOpen: (socket: Socket) => void,
): buildConnector.connector {
  const startTls = buildConnector({ timeout: 0, maxCachedSessions: 1000, secureContext: createSecureContext(tls) });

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
        // RFC 6066 has no dot at the end of a server name.
        const servername = isIP(options.hostname) ? undefined : options.hostname.replace(/\.$/, '');
        startTls({ ...options, servername, httpSocket: socket }, (error, secured) => {
          // Node leaves a socket open after an alert, and undici would then report the close that follows instead.
          if (!error) return resolve(secured.once('error', (alert) => secured.destroy(alert)));
          const cause = (error as { reason?: string }).reason ?? messageOf(error);
          reject(new SendError('tls', `The TLS handshake failed: ${cause.slice(0, 300)}.`));
        });
      });
    });
  }

  return (options, callback) => {
    open(options).then(
      (socket) => callback(null, tidyAnswerHeads(socket)),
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
  const login = Buffer.from(querystring.unescape(`${proxy.username}:${proxy.password}`)).toString('base64');
  const headers = { host: target, 'proxy-authorization': proxy.username ? `Basic ${login}` : undefined };
  const client = new Client(proxy.origin);
  try {
    const { statusCode, socket } = await client.connect({ path: target, headers, signal });
    if (statusCode >= 200 && statusCode < 300) return socket as Socket;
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
