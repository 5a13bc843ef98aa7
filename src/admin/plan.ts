import type { DeliveryState, Kind } from '../core/delivery';
import type { Endpoint } from '../core/endpoint';
import { invalidField, PostriderError, quote } from '../core/errors';
import { baseName, resolvePolicy } from '../core/policy-catalog';
import type { DeliveryRequest } from '../core/request';
import { msUntil, toIso } from '../core/time';
import { initialState } from '../core/transitions';
import type { RequestOptions } from '../store/delivery-rows';
import type { Services } from './services';

export interface Plan {
  state: DeliveryState;
  options: RequestOptions;
  /** The wait before attempt 1. */
  waitMs: number;
  endpoint: Endpoint | undefined;
}

/** Fixes a new delivery's policy and first state, from its request and its endpoint. */
export async function planDelivery(
  { store, catalog }: Services,
  { id, kind, createdAt }: Pick<DeliveryState, 'id' | 'createdAt'> & { kind: Kind },
  request: DeliveryRequest,
): Promise<Plan> {
  const endpoint = request.endpointId === undefined ? undefined : await store.endpoints.find(request.endpointId);
  if (endpoint && (request.account ?? endpoint.account) !== endpoint.account) {
    throw invalidField('account', `is not the account of endpoint ${endpoint.id}. Leave it out.`);
  }
  // An endpoint's policy and count are those of its webhooks.
  const defaults = kind === 'webhook' ? endpoint : undefined;
  const inherited = request.policy === undefined ? (defaults?.policy ?? undefined) : undefined;
  if (inherited && !catalog.has(baseName(kind, inherited))) {
    // The operator's fault and not the caller's, so a delivery that has been accepted waits for it to be mended.
    const problem = `Endpoint ${defaults?.id} uses the policy ${quote(baseName(kind, inherited))}, which this process does not have.`;
    throw new PostriderError(
      'invalid_settings',
      `${problem} Add it to POSTRIDER_POLICIES_FILE, or change the endpoint.`,
    );
  }
  const { name, policy } = resolvePolicy(catalog, kind, request.policy ?? inherited);
  const maxAttempts = request.maxAttempts ?? defaults?.maxAttempts ?? policy.maxAttempts;
  const now = Date.now();
  const waitMs = Math.max(policy.initialDelayMs, msUntil(request.deliverAt, now));
  const state = {
    ...initialState({ id, kind, policy: name, maxAttempts, createdAt }, request),
    ...(endpoint && { url: endpoint.url, account: endpoint.account }),
    ...(waitMs > 0 && { nextAttemptAt: toIso(now + waitMs) }),
    ...(request.expiresAt && { expiresAt: toIso(Date.parse(request.expiresAt)) }),
  };
  const { contentType, headers, notify } = request;
  return { state, options: { policy, contentType, headers, notify }, waitMs, endpoint };
}
