import { type DeliveryState, isFinal } from '../../../src/core/delivery';
import { hasFailed } from './status';

export function mayRetry(delivery: DeliveryState, isOperator: boolean): boolean {
  const isWebhook = delivery.kind === 'webhook';
  // An expired delivery would only expire again.
  if (delivery.reason === 'expired') return false;
  return isOperator ? isWebhook || !isFinal(delivery) : isWebhook && hasFailed(delivery);
}

export function mayCancel(delivery: DeliveryState, isOperator: boolean): boolean {
  return isOperator && !isFinal(delivery);
}
