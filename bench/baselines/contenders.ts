import { type ChildProcess, fork } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import type { Client } from '@temporalio/client';
import { Queue } from 'bullmq';
import { findTemporal, onPath } from '../../src/dev/temporal-binary';
import { freePort } from '../../test/support/ports';
import { startProcess } from '../../test/support/processes';
import { scratchDirectory } from '../../test/support/scratch';
import { startTestTemporal } from '../../test/support/temporal';
import { until } from '../../test/support/until';
import { inParallel, timed } from '../support/measure';
import { completionRate, LONG_WAIT_MS, ONE_KB, type TimingReceiver, temporalAt, untilReceived } from '../support/rig';

export interface Contender {
  name: string;
  /** Deliveries a second, over this many. */
  rate(count: number): Promise<number>;
  /** Hands over one delivery, and returns its id. */
  send?(): Promise<string>;
  /** Hands over one delivery, and waits for its result. */
  execute?(): Promise<unknown>;
  temporal?: Client;
  stop?(): Promise<unknown>;
}

async function startWorker(script: string, argument: string): Promise<ChildProcess> {
  const execArgv = ['--import', pathToFileURL(require.resolve('tsx')).href];
  const child = fork(join(__dirname, script), [argument], { cwd: scratchDirectory(), execArgv });
  const [ready] = await Promise.race([once(child, 'message'), once(child, 'exit')]);
  if (ready !== 'ready') throw new Error(`${script} did not start.`);
  return child;
}

/** `temporal server start-dev` with a database file, and nothing else set. */
export async function startStockTemporal(directory = scratchDirectory()) {
  const port = await freePort();
  const flags = ['--port', String(port), '--ui-port', String(await freePort()), '-f', join(directory, 'temporal.db')];
  const server = startProcess(await findTemporal(), ['server', 'start-dev', ...flags]);
  await server.printed('Server: ');
  return { address: `127.0.0.1:${port}`, stop: () => server.stop() };
}

async function onTemporal(
  name: string,
  type: string,
  server: { address: string; stop(): Promise<unknown> },
  receiver: TimingReceiver,
) {
  const worker = await startWorker('temporal-worker.ts', server.address);
  const temporal = await temporalAt(server.address);
  const start = (id = randomUUID()) =>
    temporal.workflow.start(type, {
      workflowId: id,
      taskQueue: 'baseline',
      args: [{ id, url: receiver.url, body: ONE_KB }],
    });
  const contender = {
    name,
    temporal,
    rate: (count) =>
      completionRate(temporal, type, count, () =>
        untilReceived(receiver, count, () => inParallel(count, () => start())),
      ),
    send: async () => (await start()).workflowId,
    execute: async () => (await start()).result(),
    async stop() {
      worker.kill('SIGKILL');
      await Promise.all([temporal.connection.close(), server.stop()]);
    },
  } satisfies Contender;
  return { contender, worker };
}

export async function textbook(receiver: TimingReceiver): Promise<Contender> {
  return (await onTemporal('textbook, stock server', 'textbook', await startStockTemporal(), receiver)).contender;
}

export async function loggingTextbook(receiver: TimingReceiver): Promise<Contender> {
  return (await onTemporal('logging textbook, tuned server', 'loggingTextbook', await startTestTemporal(), receiver))
    .contender;
}

export async function emptyWorkflow(receiver: TimingReceiver): Promise<Contender> {
  const { contender, worker } = await onTemporal(
    'empty workflow, tuned server',
    'empty',
    await startTestTemporal(),
    receiver,
  );
  const startAll = (count: number) => {
    worker.send({ count, webhook: { id: randomUUID(), url: receiver.url, body: ONE_KB } });
    return once(worker, 'message');
  };
  const { name, temporal, stop } = contender;
  return { name, stop, rate: (count) => completionRate(temporal, 'empty', count, () => startAll(count)) };
}

export async function bullMq(receiver: {
  url: string;
}): Promise<Contender & { bulkRate(count: number): Promise<number> }> {
  if (!onPath('redis-server'))
    throw new Error('The comparison needs redis-server on PATH. On Debian: apt-get install redis-server');
  const port = await freePort();
  const flags = [
    '--bind',
    '127.0.0.1',
    '--port',
    String(port),
    '--appendonly',
    'yes',
    '--appendfsync',
    'always',
    '--save',
    '',
  ];
  const redis = startProcess('redis-server', flags, { cwd: scratchDirectory() });
  await redis.printed('Ready to accept connections');
  const worker = await startWorker('bullmq-worker.ts', String(port));
  const queue = new Queue('webhooks', { connection: { host: '127.0.0.1', port } });
  const send = async () => {
    const id = randomUUID();
    await queue.add('webhook', { id, url: receiver.url, body: ONE_KB }, { jobId: id, attempts: 10 });
    return id;
  };
  const addBulk = () =>
    queue.addBulk(
      Array.from({ length: 1000 }, () => randomUUID()).map((id) => ({
        name: 'webhook',
        data: { id, url: receiver.url, body: ONE_KB },
        opts: { jobId: id, attempts: 10 },
      })),
    );
  async function rateOf(count: number, load: () => Promise<unknown>): Promise<number> {
    const expected = (await queue.getCompletedCount()) + count;
    const elapsedMs = await timed(async () => {
      await load();
      await until(async () => (await queue.getCompletedCount()) >= expected, LONG_WAIT_MS);
    });
    return (count * 1000) / elapsedMs;
  }
  return {
    name: 'BullMQ, Redis syncing every write',
    send,
    // More, or the run would be over before the clock could tell.
    rate: (asked) => rateOf(asked * 10, () => inParallel(asked * 10, send)),
    bulkRate: (count) => rateOf(count, () => inParallel(count / 1000, addBulk, 2)),
    async stop() {
      worker.kill('SIGKILL');
      await queue.close();
      await redis.stop('SIGKILL');
    },
  };
}
