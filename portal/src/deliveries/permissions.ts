import type { DeliveryState } from '../../../src/core/delivery';
import { takes } from '../../../src/core/transitions';
import { hasFailed } from './status';

/** A merchant's token retries failed webhooks alone. */
export function mayRetry(delivery: DeliveryState, isOperator: boolean): boolean {
  return takes(delivery, 'retry') && (isOperator || (delivery.kind === 'webhook' && hasFailed(delivery)));
}

/** A second cancel is taken too, but would change nothing. */
export function mayCancel(delivery: DeliveryState, isOperator: boolean): boolean {
  return takes(delivery, 'cancel') && isOperator && delivery.status !== 'cancelled';
}
