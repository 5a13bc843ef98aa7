import type { DeliveryState } from '../src/core/delivery';
import type { Policy } from '../src/core/policy-schema';
import { step } from './steps';

// The SDK reaches only Temporal. These answer it from the worker's side.

/** A delivery that Temporal has forgotten or that was terminated, from the log. */
export function deliveryLookup(id: string): Promise<DeliveryState | null> {
  return step('lookUpDelivery', 'read the log', id);
}

/** The worker's named policies. */
export function policyLookup(): Promise<Record<string, Policy>> {
  return step('lookUpPolicies', 'list the policies');
}
