import type { DeliveryState, Status } from '../../../src/core/delivery';

export const FAILED_STATUSES: readonly Status[] = ['failed', 'permanently_failed'];

export function hasFailed({ status }: DeliveryState): boolean {
  return FAILED_STATUSES.includes(status);
}

/** An attempt is still to come. */
export function isWaiting({ status }: DeliveryState): boolean {
  return status === 'pending' || status === 'failed';
}

/** Neither delivered nor given up by its sender. */
export function isOpen(delivery: DeliveryState): boolean {
  return isWaiting(delivery) || hasFailed(delivery);
}
