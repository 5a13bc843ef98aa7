import type { DeliveryInput } from '../src/core/attempt-protocol';
import type { DeliveryState } from '../src/core/delivery';
import { sendSubmission, sendWebhook } from './attempts';
import { DeliveryRun } from './delivery-run';

/** A webhook. Its schedule is durable timers, which allow jitter and tables, and which a signal can cut short. */
export function webhookDelivery(input?: DeliveryInput): Promise<DeliveryState> {
  return new DeliveryRun('webhook', input, sendWebhook).run();
}

/** An order. Its schedule is its activity's retry policy. */
export function orderSubmission(input?: DeliveryInput): Promise<DeliveryState> {
  return new DeliveryRun('submission', input, sendSubmission).run();
}
