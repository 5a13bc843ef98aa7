import { RETRY, SENDER } from '../../../src/core/access';
import type { DeliveryState } from '../../../src/core/delivery';
import { takes } from '../../../src/core/transitions';
import { useIsOperator, useMay } from '../state/viewer';
import { hasFailed } from './status';

/** A merchant's token retries failed webhooks alone. */
export function useMayRetry(delivery: DeliveryState): boolean {
  const [isOperator, mayRetry] = [useIsOperator(), useMay(RETRY)];
  return takes(delivery, 'retry') && mayRetry && (isOperator || (delivery.kind === 'webhook' && hasFailed(delivery)));
}

/** A second cancel is taken too, but would change nothing. */
export function useMayCancel(delivery: DeliveryState): boolean {
  return useMay(SENDER) && takes(delivery, 'cancel') && delivery.status !== 'cancelled';
}
