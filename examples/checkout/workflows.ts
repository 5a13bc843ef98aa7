import {
  ApplicationFailure,
  CancellationScope,
  condition,
  defineSignal,
  proxyActivities,
  setHandler,
  workflowInfo,
} from '@temporalio/workflow';
import { cancel, type DeliveryState, submit } from 'postrider/workflow';
import type * as activities from './activities';

const { authorizeCard, captureCard, releaseCard, alertSupport } = proxyActivities<typeof activities>({
  startToCloseTimeout: '30s',
});

/** A card's hold lapses after about a week, so the order has to be decided before then. */
const ORDER_LIFETIME_MS = 5 * 24 * 60 * 60 * 1000;

const orderSettled = defineSignal<[DeliveryState]>('orderSettled');

export interface Cart {
  id: string;
  amountCents: number;
  /** The merchant's order endpoint, which has a signing secret of its own. */
  endpointId: string;
}

export type Outcome = 'captured' | 'released' | 'needs_review';

/** Holds the money, posts the order, and takes the money only if the merchant took the order. */
export function checkout(cart: Cart): Promise<Outcome> {
  // A cancellation is only noted. Had it cut a call short, nobody would know of the hold or the order that it made.
  let isCancelled = false;
  CancellationScope.current().cancelRequested.catch(() => {
    isCancelled = true;
  });

  return CancellationScope.nonCancellable(async () => {
    const holdId = await authorizeCard(cart.id, cart.amountCents);
    const order = isCancelled ? undefined : await placeOrder(cart, () => isCancelled);
    if (order?.status === 'success') {
      await captureCard(holdId);
      return 'captured';
    }
    if (order?.mayHaveArrived) {
      await alertSupport(`The merchant may have order ${order.id}. Ask, then capture or release ${holdId}.`);
      return 'needs_review';
    }
    await releaseCard(holdId);
    return 'released';
  });
}

/** Returns once the order has succeeded or is cancelled, since only then can nobody post it again. */
async function placeOrder(cart: Cart, isCancelled: () => boolean): Promise<DeliveryState> {
  // An order can settle more than once, so its outcomes are taken from the signal alone.
  const news: DeliveryState[] = [];
  setHandler(orderSettled, (state) => void news.push(state));
  const { id } = await submit(
    {
      endpointId: cart.endpointId,
      payload: { cart_id: cart.id, total_cents: cart.amountCents },
      reference: cart.id,
      expiresAt: new Date(Date.now() + ORDER_LIFETIME_MS).toISOString(),
      notify: { workflowId: workflowInfo().workflowId, signal: orderSettled.name },
    },
    { waitMs: 0 },
  );

  let hasAskedToCancel = false;
  for (;;) {
    await condition(() => news.length > 0 || (isCancelled() && !hasAskedToCancel));
    const order = news.shift();
    if (order?.status === 'success' || order?.status === 'cancelled') return order;
    if (order) {
      await alertSupport(`Order ${id} failed (${order.reason}). Retry or cancel it.`);
    } else {
      hasAskedToCancel = true;
      // Too late for an order that has succeeded, or whose request in flight does. The signal tells which.
      await cancel(id).catch((error) => {
        if (!(error instanceof ApplicationFailure && error.type === 'invalid_state')) throw error;
      });
    }
  }
}
