import { setFlagsFromString } from 'node:v8';
import { NativeConnection, type NativeConnectionOptions } from '@temporalio/worker';
import type { FastifyInstance } from 'fastify';
import { createApi } from '../api/server';
import { explainTemporal } from '../client/temporal-errors';
import { hasCode, messageOf, PostriderError } from '../core/errors';
import { DAY, MINUTE, SECOND } from '../core/time';
import { cannotListen } from '../dev/ports';
import { openStore } from '../store/store';
import { createWorker, DEFAULT_SHUTDOWN_GRACE_MS, type PostriderWorker } from '../worker/worker';
import { startLogging } from './logging';
import { readPolicies, type ServerSettings, storeOptionsOf, type WorkerSettings } from './settings';
import { startTracing } from './tracing';

/** Time past the grace for the last results to reach Temporal. If it is away, they never will. */
const SHUTDOWN_MARGIN_MS = 5 * SECOND;

export interface ServicePlan {
  settings: WorkerSettings;
  temporal: { connectionOptions: NativeConnectionOptions; namespace?: string };
  /** What to serve beside the worker, and where. */
  http?: { host: string; port: number; create(worker: PostriderWorker): FastifyInstance | Promise<FastifyInstance> };
  /** Resolves when the service should stop. */
  until: Promise<unknown>;
  onReady?(): void;
}

export function apiFor(settings: ServerSettings): (worker: PostriderWorker) => Promise<FastifyInstance> {
  return (worker) =>
    createApi({
      admin: worker.admin,
      worker,
      apiKey: settings.POSTRIDER_API_KEY,
      publicUrl: settings.POSTRIDER_PUBLIC_URL,
      temporalUiUrl: settings.POSTRIDER_TEMPORAL_UI_URL,
      frameAncestors: listed(settings.POSTRIDER_FRAME_ANCESTORS),
      maxInFlight: settings.POSTRIDER_MAX_IN_FLIGHT,
    });
}

/** Runs a worker, and a server beside it, until told to stop; then lets the work in flight finish. */
export async function runService({ settings, temporal, http, until, onReady }: ServicePlan): Promise<void> {
  // On a large machine V8 lets a heap grow to four times what is alive, which doubled the worker's memory.
  setFlagsFromString('--heap-growing-percent=40');
  const logger = startLogging(settings.POSTRIDER_LOG_LEVEL);
  const policies = readPolicies(settings.POSTRIDER_POLICIES_FILE);
  const tracing = await startTracing(logger);
  const store = await openStore(storeOptionsOf(settings));
  const connection = await connectTo(temporal);
  const shutdownGraceMs = scaled(settings.POSTRIDER_SHUTDOWN_GRACE_SECONDS, SECOND) ?? DEFAULT_SHUTDOWN_GRACE_MS;
  const worker = await createWorker({
    connection,
    namespace: temporal.namespace,
    store,
    logger,
    policies,
    shutdownGraceMs,
    taskQueue: settings.POSTRIDER_TASK_QUEUE,
    signingSecret: settings.POSTRIDER_SIGNING_SECRET,
    allowNetworks: listed(settings.POSTRIDER_ALLOW_NETWORKS),
    merchantAllowNetworks: listed(settings.POSTRIDER_MERCHANT_ALLOW_NETWORKS),
    proxyUrl: settings.POSTRIDER_PROXY_URL,
    retentionMs: scaled(settings.POSTRIDER_RETENTION_DAYS, DAY),
    failingAfterMs: scaled(settings.POSTRIDER_FAILING_AFTER_MINUTES, MINUTE),
  });
  const server = await http?.create(worker);
  const url =
    http && (await server?.listen(http).catch((error) => Promise.reject(cannotListen(error, http.port, '--port'))));
  const running = worker.run();
  logger.info({ url, taskQueue: worker.admin.services.runs.taskQueue }, 'ready');
  onReady?.();

  await Promise.race([until, running]);
  logger.info({}, 'stopping');
  const stopped = (async () => {
    const closed = server?.close();
    worker.shutdown();
    await Promise.all([closed, running]);
    await Promise.all([connection.close(), store.close(), tracing?.stop()]);
  })();
  await Promise.race([stopped, new Promise((resolve) => setTimeout(resolve, shutdownGraceMs + SHUTDOWN_MARGIN_MS))]);
}

async function connectTo({
  connectionOptions,
  namespace = 'default',
}: ServicePlan['temporal']): Promise<NativeConnection> {
  try {
    const connection = await NativeConnection.connect(connectionOptions);
    await connection.workflowService.describeNamespace({ namespace });
    return connection;
  } catch (error) {
    const known = explainTemporal(error);
    if (hasCode(known, 'invalid_settings')) throw known;
    const where = `${connectionOptions.address ?? 'localhost:7233'}, namespace ${namespace}`;
    const cause = /ConnectionRefused|Connection refused/.test(messageOf(error))
      ? 'connection refused'
      : messageOf(error).slice(0, 300);
    throw new PostriderError(
      'temporal_unavailable',
      `Temporal cannot be reached at ${where} (${cause}); check TEMPORAL_ADDRESS and TEMPORAL_NAMESPACE, or run \`postrider dev\`, which brings its own.`,
    );
  }
}

function listed(setting: string): string[] {
  return setting.split(/[\s,]+/).filter(Boolean);
}

function scaled(count: number | undefined, unitMs: number): number | undefined {
  return count === undefined ? undefined : count * unitMs;
}
