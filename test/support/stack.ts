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
import { startReceiver } from './receiver';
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

/** An order's schedule, with this wait between its attempts. */
export const every = (ms: number) => ({
  backoff: { type: 'exponential' as const, initialMs: ms, factor: 1, maxMs: ms },
});

export interface StackOptions extends Partial<WorkerOptions> {
  /** Of a Temporal other than the shared one. */
  address?: string;
  databaseUrl?: string;
  api?: Partial<ApiOptions>;
}

/** The whole product in this process, on the shared Temporal, with a task queue and a database of its own. */
export async function startStack({ api: apiOptions, ...options }: StackOptions = {}) {
  const { address = inject('temporalAddress'), taskQueue = `test-${randomUUID()}`, namespace, dataConverter } = options;
  const databaseUrl = options.databaseUrl ?? join(scratchDirectory(), 'postrider.db');
  const store = await openStore({ databaseUrl, encryptionKey: ENCRYPTION_KEY });
  const connection = await NativeConnection.connect({ address });
  const logLines: string[] = [];
  const logger = pino({ level: 'debug' }, { write: (line) => logLines.push(line) });
  const defaults = {
    signingSecret: SIGNING_SECRET,
    allowNetworks: ['127.0.0.0/8'],
    merchantAllowNetworks: ['127.0.0.0/8'],
    shutdownGraceMs: 100,
  };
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
    /** The REST API as one of the account's tokens sees it. */
    tokenOf: async (account: string, access = 'retry') =>
      restClient(url, (await api('POST', `/v1/accounts/${account}/tokens`, { access })).body.token),
    /** The record, once it has this status, and if given this round. */
    reaches: (id: string, status: Status, round?: number) =>
      until(async () => {
        const record = await read(id);
        return record.status === status && record.round === (round ?? record.round) && record;
      }),
    /** Starts an order through REST without waiting for it, and returns the id. */
    submit: async (request: object): Promise<string> =>
      (await api('POST', '/v1/submissions?waitMs=0', { payload: {}, ...request })).body.id,
    /** One whole pass of maintenance, once Temporal's listing shows these deliveries' runs as they are. */
    async maintain(...ids: string[]) {
      for (const id of ids) {
        await until(async () => {
          const { runId, status, memo } = await temporal.workflow.getHandle(id).describe();
          for await (const run of temporal.workflow.list({ query: `RunId = '${runId}'` }))
            return run.status.name === status.name && run.memo?.lastFailure === memo?.lastFailure;
        });
      }
      await temporal.workflow.execute('logMaintenance', { workflowId: randomUUID(), taskQueue });
    },
    /** As the end of its retention time would. */
    async forget(workflowId: string) {
      const { namespace } = temporal.options;
      await temporal.workflowService.deleteWorkflowExecution({ namespace, workflowExecution: { workflowId } });
      const describe = () => temporal.workflow.getHandle(workflowId).describe();
      await until(() => describe().then(() => false, Boolean), 110_000);
    },
    /** A receiver for the operator's alerts. Returns a function that lists those of a type. */
    async watchAlerts() {
      const receiver = await startReceiver();
      await api('POST', ENDPOINTS, { account: '_operator', url: receiver.url });
      return (type: string) =>
        receiver.requests
          .map(({ body }) => JSON.parse(body))
          .flatMap((alert) => (alert.type === type ? [alert.data] : []));
    },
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
