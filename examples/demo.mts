// `npm run demo`: deliveries through a real `postrider dev`, to a shop that has a bad day.
import assert from 'node:assert/strict';
import { Client, Connection } from '@temporalio/client';
import { connect, type DeliveryState } from 'postrider/client';
import { startService } from './demo/service.mjs';
import { startShop } from './demo/shop.mjs';

const BURST = 5000;

console.log('Starting Postrider and Temporal…');
const service = await startService();
const shop = await startShop();

try {
  const connection = await Connection.connect({ address: service.temporalAddress });
  const temporal = new Client({ connection });
  const postrider = await connect({ client: temporal });

  console.log('\n1. A webhook, while the shop restarts. The standard policy tries again after about 5 s.');
  shop.answers({ status: 503 }, { status: 200 });
  const payment = await postrider.send({ url: `${shop.url}/webhooks`, payload: { type: 'payment.succeeded' } });
  const arrived = report(await postrider.result(payment.id));
  assert.deepEqual([arrived.status, arrived.attemptCount], ['success', 2]);

  console.log("\n2. An order. The call waits through the retries, and returns the shop's order_id.");
  shop.answers({ status: 500 }, { status: 200, body: { order_id: 'A-1042' } });
  const order = report(await postrider.submit({ url: `${shop.url}/orders`, payload: { sku: 'mug', quantity: 2 } }));
  assert.deepEqual([order.status, order.result?.orderId], ['success', 'A-1042']);

  console.log('\n3. A webhook that uses up its attempts, under a policy of three.');
  shop.answers({ status: 500 });
  const refund = await postrider.send({
    url: `${shop.url}/webhooks`,
    payload: { type: 'refund.created' },
    policy: { maxAttempts: 3, backoff: { type: 'table', waitsMs: [500, 1000] } },
  });
  assert.equal(report(await postrider.result(refund.id)).status, 'permanently_failed');

  console.log('\n   The shop is mended. The workflow is still open, so a plain Temporal signal re-drives it:');
  console.log(`   temporal workflow signal --workflow-id ${refund.id} --name retry\n`);
  shop.answers({ status: 200 });
  const workflow = temporal.workflow.getHandle(refund.id);
  await workflow.signal('retry');
  const redriven = report(await workflow.result());
  assert.deepEqual([redriven.status, redriven.round], ['success', 2]);

  console.log('\n4. Three webhooks with one ordering key. The first fails once, and the others wait for it.');
  shop.answers({ status: 503 }, { status: 200 });
  const ordered: string[] = [];
  for (const step of ['created', 'paid', 'shipped']) {
    const request = { url: `${shop.url}/webhooks?${step}`, payload: { step }, orderingKey: 'A-1042' };
    ordered.push((await postrider.send({ ...request, policy: { backoff: { type: 'table', waitsMs: [1500] } } })).id);
  }
  for (const id of ordered) assert.equal((await postrider.result(id)).status, 'success');

  console.log(
    `\n5. A burst of ${BURST.toLocaleString('en')} invoices, as batches that share a workflow for their first attempts.`,
  );
  const startedAt = Date.now();
  const allArrived = shop.takes(BURST);
  await postrider.sendMany(Array.from({ length: BURST }, (_, n) => ({ url: `${shop.url}/invoices`, payload: { n } })));
  await allArrived;
  console.log(
    `   All arrived within ${((Date.now() - startedAt) / 1000).toFixed(1)} s, each signed and with its own record.`,
  );

  await connection.close();
} finally {
  shop.close();
  await service.stop();
}

console.log('\nEverything arrived, and the demo has stopped what it started.');
console.log('`npm start` keeps the service, its portal and the Temporal UI running.');

function report(state: DeliveryState): DeliveryState {
  const { status, reason, attemptCount, maxAttempts, round, result } = state;
  const outcome = reason ? `${status} (${reason})` : status;
  const orderId = result?.orderId ? `, order_id ${result.orderId}` : '';
  console.log(`   ⇒ ${outcome} at attempt ${attemptCount} of ${maxAttempts} in round ${round}${orderId}`);
  return state;
}
