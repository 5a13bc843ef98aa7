import type { DeliveryState, Status } from '../../../src/core/delivery';

export const FAILED_STATUSES: readonly Status[] = ['failed', 'permanently_failed'];

export function hasFailed({ status }: DeliveryState): boolean {
  return FAILED_STATUSES.includes(status);
}
