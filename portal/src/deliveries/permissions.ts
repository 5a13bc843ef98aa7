import { type DeliveryState, isFinal, type Status } from '../../../src/core/delivery';

export const FAILED_STATUSES: readonly Status[] = ['failed', 'permanently_failed'];

export function hasFailed({ status }: DeliveryState): boolean {
  return FAILED_STATUSES.includes(status);
}

export function mayRetry(delivery: DeliveryState, isOperator: boolean): boolean {
  const isWebhook = delivery.kind === 'webhook';
  // An expired delivery would only expire again.
  if (delivery.reason === 'expired') return false;
  return isOperator ? isWebhook || !isFinal(delivery) : isWebhook && hasFailed(delivery);
}

export function mayCancel(delivery: DeliveryState, isOperator: boolean): boolean {
  return isOperator && !isFinal(delivery);
}
