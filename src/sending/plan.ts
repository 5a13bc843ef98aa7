import type { Identity } from '../client/deliveries';
import type { DeliveryState, Kind } from '../core/delivery';
import type { Endpoint } from '../core/endpoint';
import { isRefusal, PostriderError, quote } from '../core/errors';
import { baseName, type PolicyCatalog, resolvePolicy } from '../core/policy-catalog';
import type { PolicyChoice } from '../core/policy-schema';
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
  /** Why this process cannot give it its policy. The plan then has a stand-in, and waits for a worker that can. */
  problem?: PostriderError;
}

/** Fixes a new delivery's policy and first state, from its request and its endpoint. */
export async function planDelivery(
  { store, catalog }: Services,
  identity: Identity,
  request: Omit<DeliveryRequest, 'body'>,
): Promise<Plan> {
  const { endpointId, contentType, headers, notify } = request;
  const endpoint = endpointId === undefined ? undefined : await store.endpoints.find(endpointId);
  const owner = endpoint?.account ?? (endpointId && (await store.endpoints.ownerOf(endpointId)));
  const account = request.account ?? owner ?? null;
  // Nothing of another account's endpoint shows in this account's delivery.
  const own = endpoint?.account === account ? endpoint : undefined;
  // An endpoint's policy and count are those of its webhooks.
  const defaults = identity.kind === 'webhook' ? own : undefined;
  const choice = request.policy ?? defaults?.policy ?? undefined;
  const { name, policy, problem } = policyOrStandIn(
    catalog,
    identity.kind,
    choice,
    request.policy ? undefined : defaults,
  );
  const maxAttempts = request.maxAttempts ?? defaults?.maxAttempts ?? policy.maxAttempts;
  const now = Date.now();
  const waitMs = Math.max(policy.initialDelayMs, msUntil(request.deliverAt, now));
  const state = {
    ...initialState({ ...identity, policy: name, maxAttempts }, request),
    account,
    ...(own && { url: own.url }),
    ...(waitMs > 0 && { nextAttemptAt: toIso(now + waitMs) }),
    ...(request.expiresAt && { expiresAt: toIso(Date.parse(request.expiresAt)) }),
    ...(problem && { lastError: `It waits for a worker that has the policy ${quote(name)}.` }),
  };
  const unresolved = problem && { policy: request.policy, maxAttempts: request.maxAttempts };
  return { state, options: { policy, contentType, headers, notify, unresolved }, waitMs, endpoint, problem };
}

function policyOrStandIn(
  catalog: PolicyCatalog,
  kind: Kind,
  choice: PolicyChoice | undefined,
  inheritedFrom: Endpoint | undefined,
): ReturnType<typeof resolvePolicy> & Pick<Plan, 'problem'> {
  try {
    return resolvePolicy(catalog, kind, choice);
  } catch (error) {
    if (!isRefusal(error)) throw error;
    const name = baseName(kind, choice);
    const message = `Endpoint ${inheritedFrom?.id} uses the policy ${quote(name)}, which this process does not have. Add it to POSTRIDER_POLICIES_FILE, or change the endpoint.`;
    const problem = inheritedFrom ? new PostriderError('invalid_settings', message) : error;
    return { name, policy: resolvePolicy(catalog, kind).policy, problem };
  }
}
