// Postrider's worker beside your own, in one process and on one connection, with payloads that Temporal cannot read.
import { randomUUID } from 'node:crypto';
import { fileURLToPath } from 'node:url';
import { Client } from '@temporalio/client';
import { DefaultLogger, NativeConnection, Runtime, Worker } from '@temporalio/worker';
import { createWorker, openStore } from 'postrider';
import { EncryptingCodec } from './codec.mjs';
import { DELIVERY_QUEUE, type signUp } from './workflows.js';

const { TEMPORAL_ADDRESS, CRM_URL = 'http://127.0.0.1:9000' } = process.env;

Runtime.install({ logger: new DefaultLogger('ERROR') });

// Every worker and client that touches these workflows needs the same converter.
const dataConverter = { payloadCodecs: [new EncryptingCodec(Buffer.from(setting('PAYLOAD_KEY'), 'hex'))] };
const store = await openStore({ databaseUrl: setting('DATABASE_URL'), encryptionKey: setting('STORE_KEY') });
const connection = await NativeConnection.connect({ address: TEMPORAL_ADDRESS });

const postrider = await createWorker({
  connection,
  dataConverter,
  store,
  taskQueue: DELIVERY_QUEUE,
  signingSecret: setting('WEBHOOK_SECRET'),
  // Only for a receiver on this machine. Without it, nothing but public addresses is dialled.
  allowNetworks: ['127.0.0.0/8'],
});
const own = await Worker.create({
  connection,
  dataConverter,
  taskQueue: 'sign-ups',
  workflowsPath: fileURLToPath(new URL('workflows.ts', import.meta.url)),
});

// A service would run both until it is told to stop. This one stops after a single sign-up.
await Promise.all([postrider.run(), own.runUntil(signUpOneCustomer).finally(() => postrider.shutdown())]);
await Promise.all([connection.close(), store.close()]);

async function signUpOneCustomer(): Promise<void> {
  const id = await new Client({ connection, dataConverter }).workflow.execute<typeof signUp>('signUp', {
    taskQueue: 'sign-ups',
    workflowId: `sign-up-${randomUUID()}`,
    args: ['customer@example.com', CRM_URL],
  });
  const { status } = await postrider.client.result(id);
  console.log(`Delivery ${id}: ${status}`);
}

function setting(name: string): string {
  const value = process.env[name];
  if (!value) throw new Error(`Set ${name}, as examples/README.md shows.`);
  return value;
}
