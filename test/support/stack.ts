import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { Client, Connection } from '@temporalio/client';
import { DefaultLogger, makeTelemetryFilterString, NativeConnection, Runtime } from '@temporalio/worker';
import { pino } from 'pino';
import { afterAll, beforeAll, inject } from 'vitest';
import { type ApiOptions, createApi, createWorker, openStore, type WorkerOptions } from '../../src';
import { connect } from '../../src/client';
import type { Status } from '../../src/core/delivery';
import { runCli } from './processes';
import { API_KEY, DELIVERIES, ENCRYPTION_KEY, ENDPOINTS, restClient, SIGNING_SECRET } from './rest';
import { scratchDirectory } from './scratch';
import { until } from './until';

Runtime.install({
  logger: new DefaultLogger('ERROR'),
  shutdownSignals: [],
  telemetryOptions: { logging: { filter: makeTelemetryFilterString({ core: 'ERROR', other: 'ERROR' }), forward: {} } },
});

/** Quick retries, for tests that are not about a schedule. */
export const QUICK = { maxAttempts: 3, jitter: 0, backoff: { type: 'table' as const, waitsMs: [50] } };
/** A first retry that no test outlasts. */
export const PATIENT = { maxAttempts: 3, jitter: 0, backoff: { type: 'table' as const, waitsMs: [3_600_000] } };

export interface StackOptions extends Partial<WorkerOptions> {
  databaseUrl?: string;
  api?: Partial<ApiOptions>;
}

/** The whole product in this process, on the shared Temporal, with a task queue and a database of its own. */
export async function startStack({ api: apiOptions, ...options }: StackOptions = {}) {
  const address = inject('temporalAddress');
  const { taskQueue = `test-${randomUUID()}`, namespace, dataConverter } = options;
  const databaseUrl = options.databaseUrl ?? join(scratchDirectory(), 'postrider.db');
  const store = await openStore({ databaseUrl, encryptionKey: ENCRYPTION_KEY });
  const connection = await NativeConnection.connect({ address });
  const logLines: string[] = [];
  const logger = pino({ level: 'debug' }, { write: (line) => logLines.push(line) });
  const defaults = { signingSecret: SIGNING_SECRET, allowNetworks: ['127.0.0.0/8'], shutdownGraceMs: 100 };
  const worker = await createWorker({ ...defaults, connection, store, taskQueue, logger, ...options });
  const running = worker.run();
  const server = await createApi({ admin: worker.admin, worker, apiKey: API_KEY, ...apiOptions });
  const url = await server.listen({ host: '127.0.0.1', port: 0 });
  const temporal = new Client({ connection: await Connection.connect({ address }), namespace, dataConverter });
  const api = restClient(url);
  const read = async (id: string) => (await api('GET', `${DELIVERIES}/${id}`)).body;

  return {
    address,
    taskQueue,
    databaseUrl,
    url,
    store,
    worker,
    temporal,
    logLines,
    api,
    read,
    /** The SDK as another process would use it. */
    client: await connect({ client: temporal, taskQueue }),
    cli: (args: string[], input?: string | Buffer) =>
      runCli(args, { input, env: { POSTRIDER_URL: url, POSTRIDER_API_KEY: API_KEY } }),

    /** Sends through REST, and returns the id. */
    async send(request: object): Promise<string> {
      const { status, body, text } = await api(
        'POST',
        DELIVERIES,
        'body' in request ? request : { payload: {}, ...request },
      );
      if (status !== 202) throw new Error(text);
      return body.id;
    },
    async createEndpoint(endpoint: object) {
      const { status, body, text } = await api('POST', ENDPOINTS, { account: `account-${randomUUID()}`, ...endpoint });
      if (status !== 201) throw new Error(text);
      return body;
    },
    /** The record, once it has this status, and if given this round. */
    reaches: (id: string, status: Status, round?: number) =>
      until(async () => {
        const record = await read(id);
        return record.status === status && record.round === (round ?? record.round) && record;
      }),
    history: async (id: string) => (await temporal.workflow.getHandle(id).fetchHistory()).events ?? [],

    async stopWorker() {
      worker.shutdown();
      await running;
    },
    async stop() {
      await server.close();
      await temporal.schedule.getHandle(`${taskQueue}-maintenance`).pause();
      worker.shutdown();
      await running;
      await Promise.all([connection.close(), temporal.connection.close(), store.close()]);
    },
  };
}

export type Stack = Awaited<ReturnType<typeof startStack>>;

/** A stack for all the tests of a file or a suite. */
export function useStack(options: StackOptions | (() => Promise<StackOptions>) = {}) {
  const stack = {} as Stack;
  beforeAll(async () => {
    Object.assign(stack, await startStack(typeof options === 'function' ? await options() : options));
  });
  afterAll(() => stack.stop());
  return stack;
}
