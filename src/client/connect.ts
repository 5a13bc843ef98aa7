import { Client, Connection, type ConnectionOptions, type DataConverter } from '@temporalio/client';
import { DEFAULT_TASK_QUEUE } from '../core/temporal-names';
import { PostriderClient } from './client';
import { Runs } from './runs';
import { temporalUnavailable } from './temporal-call';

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
  const connection = await Connection.connect({ connectTimeout: '5s', ...standard?.connectionOptions, ...given }).catch(
    (error) => Promise.reject(temporalUnavailable(error)),
  );
  const temporal = new Client({
    connection,
    dataConverter,
    namespace: namespace ?? standard?.namespace ?? (process.env.TEMPORAL_NAMESPACE || 'default'),
  });
  return new PostriderClient(new Runs(temporal, taskQueue), () => connection.close());
}
