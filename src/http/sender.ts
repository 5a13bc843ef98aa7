import type { Socket } from 'node:net';
import { MIMEType } from 'node:util';
import { LRUCache } from 'lru-cache';
import { Agent, type Dispatcher } from 'undici';
import { sha256 } from '../core/ids';
import type { Policy } from '../core/policy-schema';
import { formatDuration, SECOND } from '../core/time';
import { EXCERPT_BYTES, type Exchange, MAX_ANSWER_BYTES } from '../core/verdict';
import { AddressGuard } from './address-guard';
import { MAX_HEAD_BYTES } from './answer-head';
import { refusesCertificate, SendError, toAttemptError } from './attempt-error';
import { createConnector, type Route, type TlsIdentity } from './connector';
import { decompress } from './decompress';

const IDLE_CONNECTION_MS = 61 * SECOND;
/** Once the status has decided the outcome, a slow body is not worth holding the destination's turn for. */
const EXCERPT_WAIT_MS = SECOND;
const MAX_LOCATION_LENGTH = 2048;
const MAX_POOLS = 2000;
const PUBLIC_ONLY = new AddressGuard([], undefined, true);

export interface Post {
  url: string;
  /** A merchant set the URL. */
  isMerchants?: boolean;
  tls?: TlsIdentity;
  headers: Record<string, string>;
  body: Uint8Array;
  limits: Pick<Policy, 'timeoutMs' | 'dialTimeoutMs' | 'tlsTimeoutMs'>;
  /** Read a 2xx answer whole, and not just an excerpt. */
  needsAnswer: boolean;
  signal?: AbortSignal;
  /** After this time, the request must not go out at all. */
  notAfter?: number;
}

/** Makes one POST under one deadline, reads a bounded answer, and follows no redirect. */
export class Sender {
  /** An agent that closes drops its idle connections, and lets the others finish. */
  private readonly agents = new LRUCache<string, Agent>({
    max: MAX_POOLS,
    dispose: (agent) => {
      this.retired.add(agent);
      agent.close(() => this.retired.delete(agent));
    },
  });
  private readonly retired = new Set<Agent>();
  private readonly sockets = new Set<Socket>();

  constructor(
    private readonly route: Route & { merchantGuard?: AddressGuard },
    /** Past this many connections, the idle ones are closed. */
    private readonly maxSockets = Number.POSITIVE_INFINITY,
  ) {}

  /** A refusal or a timeout is an exchange like any other, not a throw. */
  async post(post: Post): Promise<Exchange> {
    const { origin, pathname, search } = new URL(post.url);
    const reader = new AnswerReader(post);
    const { headers, body } = post;
    this.agentFor(post).dispatch({ origin, path: pathname + search, method: 'POST', headers, body }, reader);
    return reader.exchange();
  }

  async close(): Promise<void> {
    await Promise.all([...this.agents.values(), ...this.retired].map((agent) => agent.destroy()));
  }

  /** The guard and the certificates count when a connection is made, so each choice of them has a pool of its own. */
  private agentFor({ limits, isMerchants = false, tls }: Post): Agent {
    const key = `${limits.dialTimeoutMs}/${limits.tlsTimeoutMs}/${isMerchants}/${tls && sha256(JSON.stringify(tls))}`;
    const { guard, merchantGuard = PUBLIC_ONLY, proxy } = this.route;
    const agent =
      this.agents.get(key) ??
      new Agent({
        connect: createConnector({ guard: isMerchants ? merchantGuard : guard, proxy }, limits, tls, (socket) =>
          this.count(socket),
        ),
        maxHeaderSize: MAX_HEAD_BYTES,
        keepAliveTimeout: IDLE_CONNECTION_MS,
        keepAliveMaxTimeout: IDLE_CONNECTION_MS,
        // These two run between chunks, so a drip never trips them. The reader's deadline covers both.
        headersTimeout: 0,
        bodyTimeout: 0,
      });
    this.agents.set(key, agent);
    return agent;
  }

  private count(socket: Socket): void {
    this.sockets.add(socket.once('close', () => this.sockets.delete(socket)));
    // undici has no limit over all origins.
    if (this.sockets.size >= this.maxSockets) this.agents.clear();
  }
}

type AnswerHeaders = Record<string, string | string[] | undefined>;

/** undici's `request()` ignores an abort while it connects, and does not tell whether the request went out. */
class AnswerReader implements Dispatcher.DispatchHandler {
  private controller?: Dispatcher.DispatchController;
  private statusCode: number | null = null;
  private headers: AnswerHeaders = {};
  private readonly chunks: Buffer[] = [];
  private size = 0;
  private maxBytes = EXCERPT_BYTES;
  private readonly timers: NodeJS.Timeout[] = [];
  private ended = false;
  private resolve!: (error: Error | undefined) => void;
  private readonly outcome = new Promise<Error | undefined>((resolve) => {
    this.resolve = resolve;
  });

  constructor(private readonly post: Post) {
    const { timeoutMs } = post.limits;
    const timeOut = () => {
      const missing = this.controller ? 'complete answer' : 'connection';
      this.stop(new SendError('timeout', `There was no ${missing} within ${formatDuration(timeoutMs)}.`));
    };
    this.timers.push(setTimeout(timeOut, timeoutMs));
    if (post.signal?.aborted) this.interrupt();
    else post.signal?.addEventListener('abort', this.interrupt);
  }

  async exchange(): Promise<Exchange> {
    const error = await this.outcome;
    const sent = this.controller !== undefined && !refusesCertificate(error);
    const body = await decompress(Buffer.concat(this.chunks), this.header('content-encoding'), this.maxBytes);
    return {
      sent,
      statusCode: this.statusCode,
      location: this.header('location')?.slice(0, MAX_LOCATION_LENGTH) ?? null,
      retryAfter: this.header('retry-after'),
      body: body.subarray(0, this.maxBytes),
      truncated: Math.max(this.size, body.length) > this.maxBytes,
      charset: charsetOf(this.header('content-type')),
      error: error ? toAttemptError(error) : null,
    };
  }

  onRequestStart(controller: Dispatcher.DispatchController): void {
    if (Date.now() > (this.post.notAfter ?? Number.POSITIVE_INFINITY)) this.interrupt();
    if (this.ended) controller.abort(new Error('The attempt ended before its connection was ready.'));
    else this.controller = controller;
  }

  onResponseStart(_: unknown, statusCode: number, headers: AnswerHeaders): void {
    if (statusCode < 200) return;
    this.statusCode = statusCode;
    this.headers = headers;
    if (this.post.needsAnswer && statusCode < 300) this.maxBytes = MAX_ANSWER_BYTES;
    else this.timers.push(setTimeout(() => this.stop(), EXCERPT_WAIT_MS));
  }

  onResponseData(_: unknown, chunk: Buffer): void {
    if (this.ended) return;
    this.chunks.push(chunk);
    this.size += chunk.length;
    if (this.size > this.maxBytes) this.stop();
  }

  onResponseEnd(): void {
    this.end();
  }

  onResponseError(_: unknown, error: Error): void {
    this.end(error);
  }

  private readonly interrupt = (): void => {
    this.stop(new SendError('interrupted', 'The worker had to abandon the request.'));
  };

  /** Ends the exchange early, and closes its socket. */
  private stop(error?: Error): void {
    this.end(error);
    this.controller?.abort(error ?? new Error('Enough of the answer has been read.'));
  }

  private end(error?: Error): void {
    this.ended = true;
    for (const timer of this.timers) clearTimeout(timer);
    this.post.signal?.removeEventListener('abort', this.interrupt);
    this.resolve(error);
  }

  private header(name: string): string | undefined {
    const value = this.headers[name];
    return Array.isArray(value) ? value[0] : value;
  }
}

function charsetOf(contentType: string | undefined): string | undefined {
  if (contentType === undefined) return undefined;
  try {
    return new MIMEType(contentType).params.get('charset') ?? undefined;
  } catch {
    return undefined;
  }
}
