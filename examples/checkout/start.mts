// Checks out one cart, and waits to see what becomes of the card.
import { randomUUID } from 'node:crypto';
import { Client, Connection } from '@temporalio/client';
import type { checkout } from './workflows.js';

const { TEMPORAL_ADDRESS, MERCHANT_URL = 'http://127.0.0.1:9000' } = process.env;

const connection = await Connection.connect({ address: TEMPORAL_ADDRESS });
const cart = { id: randomUUID(), amountCents: 4200, merchantUrl: MERCHANT_URL };
const outcome = await new Client({ connection }).workflow.execute<typeof checkout>('checkout', {
  taskQueue: 'checkout',
  workflowId: `checkout-${cart.id}`,
  args: [cart],
});
console.log(`Cart ${cart.id}: ${outcome}`);
await connection.close();
