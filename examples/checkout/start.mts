// Checks out one cart, and waits to see what becomes of the card. Ctrl-C cancels the checkout.
import { randomUUID } from 'node:crypto';
import { Client, Connection } from '@temporalio/client';
import type { checkout } from './workflows.js';

const { TEMPORAL_ADDRESS, ENDPOINT_ID = 'merchant-orders' } = process.env;

const connection = await Connection.connect({ address: TEMPORAL_ADDRESS });
const cart = { id: randomUUID(), amountCents: 4200, endpointId: ENDPOINT_ID };
const handle = await new Client({ connection }).workflow.start<typeof checkout>('checkout', {
  taskQueue: 'checkout',
  workflowId: `checkout-${cart.id}`,
  args: [cart],
});
process.once('SIGINT', () => void handle.cancel());
console.log(`Checking out cart ${cart.id}. Ctrl-C cancels it.`);
console.log(`Cart ${cart.id}: ${await handle.result()}`);
await connection.close();
