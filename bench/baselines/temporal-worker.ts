// The baselines' worker, with the SDK's defaults, in a process of its own as Postrider's is. For the empty workflow it
// is also the client, since eager start needs the worker's connection.
import { randomUUID } from 'node:crypto';
import { Client } from '@temporalio/client';
import { DefaultLogger, NativeConnection, Runtime, Worker } from '@temporalio/worker';
import { inParallel } from '../support/measure';
import { log, post, type Webhook } from './job';

async function main(address?: string): Promise<void> {
  Runtime.install({ logger: new DefaultLogger('ERROR') });
  const connection = await NativeConnection.connect({ address });
  const client = new Client({ connection });
  const taskQueue = 'baseline';
  const worker = await Worker.create({
    connection,
    taskQueue,
    workflowsPath: require.resolve('./workflows'),
    activities: { post, log },
  });
  process.on('message', async ({ count, webhook }: { count: number; webhook: Webhook }) => {
    const options = { taskQueue, args: [webhook], requestEagerStart: true };
    await inParallel(count, () => client.workflow.start('empty', { ...options, workflowId: randomUUID() }));
    process.send?.('started');
  });
  process.send?.('ready');
  await worker.run();
}

process.on('disconnect', () => process.exit());
void main(process.argv[2]);
