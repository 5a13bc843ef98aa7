import { Worker } from 'bullmq';
import { logTogether, post, type Webhook } from './job';

const connection = { host: '127.0.0.1', port: Number(process.argv[2]) };
const worker = new Worker<Webhook>('webhooks', async ({ data }) => logTogether(data, await post(data)), {
  connection,
  concurrency: 64,
});
worker.once('ready', () => process.send?.('ready'));
worker.on('error', (error) => {
  console.error(error);
  process.exit(1);
});
process.on('disconnect', () => process.exit());
