import {
  Client,
  Connection,
  type ConnectionOptions,
  type DataConverter,
  defaultGrpcRetryOptions,
  makeGrpcRetryInterceptor,
} from '@temporalio/client';
import type { PostriderError } from '../core/errors';
import { DEFAULT_TASK_QUEUE } from '../core/temporal-names';
import { PostriderClient } from './client';
import { Runs } from './runs';
import { explainTemporal, unreachable } from './temporal-errors';

/** Those that gRPC follows, in its order. */
const PROXY_SETTINGS = ['grpc_proxy', 'https_proxy', 'http_proxy'];

/** The SDK's own retries, but for a last pause that would outlast the call's deadline and hide its cause. */
const retryUntilDeadline: ReturnType<typeof makeGrpcRetryInterceptor> = (options, nextCall) => {
  const usual = defaultGrpcRetryOptions();
  let pauseMs = 0;
  return makeGrpcRetryInterceptor({
    retryableDecider(attempt, status) {
      pauseMs = usual.delayFunction(attempt, status);
      const isInTime = Date.now() + pauseMs < Number(options.deadline ?? Number.POSITIVE_INFINITY);
      return isInTime && usual.retryableDecider(attempt, status);
    },
    delayFunction: () => pauseMs,
  })(options, nextCall);
};

export interface ConnectOptions extends ConnectionOptions {
  /** A Temporal client to reuse, in place of every other option but `taskQueue`. `close()` leaves it open. */
  client?: Client;
  /** Default: `TEMPORAL_NAMESPACE`, or `default`. */
  namespace?: string;
  /** Default: `POSTRIDER_TASK_QUEUE`, or `postrider`. */
  taskQueue?: string;
  /** Must match the worker's. */
  dataConverter?: DataConverter;
}

/** Connects to Temporal at `address`, or without one wherever Temporal's standard settings say (`localhost:7233`). */
export async function connect(options: ConnectOptions = {}): Promise<PostriderClient> {
  const { client, namespace, dataConverter, taskQueue: queue, ...given } = options;
  const taskQueue = queue ?? (process.env.POSTRIDER_TASK_QUEUE || DEFAULT_TASK_QUEUE);
  if (client) return new PostriderClient(new Runs(client, taskQueue));

  // With an address given, the environment's API key must not be sent to it.
  const standard = given.address ? undefined : (await import('@temporalio/envconfig')).loadClientConnectConfig();
  const connection = await Connection.connect({
    connectTimeout: '5s',
    interceptors: [retryUntilDeadline],
    ...standard?.connectionOptions,
    ...given,
  }).catch((error) => Promise.reject(whyNotConnected(error)));
  const temporal = new Client({
    connection,
    dataConverter,
    namespace: namespace ?? standard?.namespace ?? (process.env.TEMPORAL_NAMESPACE || 'default'),
  });
  return new PostriderClient(new Runs(temporal, taskQueue), () => connection.close());
}

function whyNotConnected(error: unknown): PostriderError {
  const known = explainTemporal(error) ?? unreachable(error);
  const proxy = PROXY_SETTINGS.find((name) => process.env[name]);
  if (!proxy || known.code !== 'temporal_unavailable') return known;
  const advice = `Check that it is running, and that the proxy in ${proxy} allows its port; to go around that, add its host to no_proxy.`;
  return unreachable(error, advice);
}
