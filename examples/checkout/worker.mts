// The shop's own worker. It holds nothing of Postrider but `postrider/workflow`, bundled with the workflow.
import { fileURLToPath } from 'node:url';
import { DefaultLogger, NativeConnection, Runtime, Worker } from '@temporalio/worker';
import { alertSupport, authorizeCard, captureCard, releaseCard } from './activities.js';

Runtime.install({ logger: new DefaultLogger('WARN') });

const connection = await NativeConnection.connect({ address: process.env.TEMPORAL_ADDRESS });
const worker = await Worker.create({
  connection,
  taskQueue: 'checkout',
  workflowsPath: fileURLToPath(new URL('workflows.ts', import.meta.url)),
  activities: { authorizeCard, captureCard, releaseCard, alertSupport },
});
console.log('Waiting for checkouts. Ctrl-C stops it.');
await worker.run();
await connection.close();
