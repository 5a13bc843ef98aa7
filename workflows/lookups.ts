import type { DeliveryState } from '../src/core/delivery';
import type { Policy } from '../src/core/policy-schema';
import { repeatUntilDone } from './call-activity';

// The SDK reaches only Temporal. These answer it from the worker's side.

/**
 * A delivery that Temporal has forgotten or that was terminated, from the log once that agrees with its run. With
 * `bodySha256`, a delivery that has another body is a conflict.
 */
export function deliveryLookup(id: string, bodySha256?: string): Promise<DeliveryState | null> {
  return repeatUntilDone('lookUpDelivery', 'reconcile the log', id, bodySha256);
}

/** The worker's named policies. */
export function policyLookup(): Promise<Record<string, Policy>> {
  return repeatUntilDone('lookUpPolicies', 'list the policies');
}
