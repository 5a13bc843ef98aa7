import { condition, defineSignal, proxyActivities, setHandler, workflowInfo } from '@temporalio/workflow';
import { type DeliveryState, submit } from 'postrider/workflow';
import type * as activities from './activities';

const { authorizeCard, captureCard, releaseCard, alertSupport } = proxyActivities<typeof activities>({
  startToCloseTimeout: '30s',
});

const DAY_MS = 24 * 60 * 60 * 1000;
/** A card's hold lapses after about a week, so the order has to be decided before then. */
const ORDER_LIFETIME_MS = 5 * DAY_MS;

const orderSettled = defineSignal<[DeliveryState]>('orderSettled');

export interface Cart {
  id: string;
  amountCents: number;
  merchantUrl: string;
}

export type Outcome = 'captured' | 'released' | 'needs_review';

/** Holds the money, posts the order, and takes the money only if the merchant took the order. */
export async function checkout(cart: Cart): Promise<Outcome> {
  const news: DeliveryState[] = [];
  setHandler(orderSettled, (state) => void news.push(state));

  const holdId = await authorizeCard(cart.id, cart.amountCents);
  const expiresAt = Date.now() + ORDER_LIFETIME_MS;
  const { id } = await submit(
    {
      url: cart.merchantUrl,
      payload: { cart_id: cart.id, total_cents: cart.amountCents },
      reference: cart.id,
      expiresAt: new Date(expiresAt).toISOString(),
      notify: { workflowId: workflowInfo().workflowId, signal: orderSettled.name },
    },
    // An order can settle more than once, so its outcomes are taken from the signal alone.
    { waitMs: 0 },
  );

  let mayExist = false;
  // Expiry cancels the order and tells us. The extra day ends the wait for one whose workflow was terminated.
  while (await condition(() => news.length > 0, Math.max(expiresAt + DAY_MS - Date.now(), 1))) {
    const order = news.shift() as DeliveryState;
    if (order.status === 'success') {
      await captureCard(holdId);
      return 'captured';
    }
    // The merchant may hold the order if a request went unanswered, or was accepted without an order_id.
    mayExist ||= order.mayHaveArrived || order.reason === 'malformed_response';
    if (order.status === 'cancelled') {
      if (mayExist) break;
      // A cancelled order can never be retried, so only now is it safe to let the money go.
      await releaseCard(holdId);
      return 'released';
    }
    // Permanently failed, but someone may re-drive it days from now, so the hold stays.
    await alertSupport(`Order ${id} failed (${order.reason}). Retry or cancel it.`);
  }

  await alertSupport(`The merchant may have order ${id}. Ask, then capture or release ${holdId}.`);
  return 'needs_review';
}
