import type { Identity } from '../client/deliveries';
import type { DeliveryState, Kind } from '../core/delivery';
import { invalidField, isRefusal, notFound, PostriderError, quote } from '../core/errors';
import { baseName, type PolicyCatalog, resolvePolicy } from '../core/policy-catalog';
import type { PolicyChoice } from '../core/policy-schema';
import type { DeliveryRequest } from '../core/request';
import { msUntil, toIso } from '../core/time';
import { initialState } from '../core/transitions';
import type { RequestOptions } from '../store/delivery-rows';
import type { Recipient } from '../store/endpoints';
import type { Services } from './services';

export interface Plan {
  state: DeliveryState;
  options: RequestOptions;
  /** The wait before attempt 1. */
  waitMs: number;
  endpoint: Recipient | undefined;
  /** Why this process cannot give it its policy. The plan then has a stand-in, and waits for a worker that can. */
  problem?: PostriderError;
}

/** The endpoints that some requests name, and the accounts that those ids belong to. */
export type Addressees = Map<string, { endpoint?: Recipient; owner?: string }>;

export async function findAddressees(
  { store }: Services,
  requests: Pick<DeliveryRequest, 'endpointId'>[],
): Promise<Addressees> {
  const ids = [...new Set(requests.flatMap(({ endpointId }) => endpointId ?? []))];
  const endpoints = await store.endpoints.recipients(ids);
  const addressees: Addressees = new Map();
  for (const id of ids) {
    const endpoint = endpoints.get(id);
    addressees.set(id, { endpoint, owner: endpoint?.account ?? (await store.endpoints.ownerOf(id)) });
  }
  return addressees;
}

export async function planDelivery(
  services: Services,
  identity: Identity,
  request: Omit<DeliveryRequest, 'body'>,
): Promise<Plan> {
  return planAmong(services.catalog, await findAddressees(services, [request]), identity, request);
}

/** Refuses a plan that a caller can put right. Without `isStrict`, a wrong endpoint is accepted and the delivery fails. */
export function assertSound(
  { state: { endpointId, account }, endpoint, problem }: Plan,
  request: DeliveryRequest,
  isStrict: boolean,
): void {
  if (isStrict && endpointId !== null) {
    if (!endpoint) throw notFound('endpoint', endpointId);
    if (endpoint.account !== account)
      throw invalidField('account', `is not the account of endpoint ${endpointId}. Leave it out.`);
  }
  if (problem && (request.policy || isStrict)) throw problem;
}

/** Fixes a new delivery's policy and first state, from its request and its endpoint. */
export function planAmong(
  catalog: PolicyCatalog,
  addressees: Addressees,
  identity: Identity,
  request: Omit<DeliveryRequest, 'body'>,
): Plan {
  const { endpointId, contentType, headers, notify, traceparent } = request;
  const { endpoint, owner } = addressees.get(endpointId ?? '') ?? {};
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
  const { id, kind, createdAt } = identity;
  const state = initialState({ id, kind, createdAt, policy: name, maxAttempts }, request);
  state.account = account;
  if (own) state.url = own.url;
  if (waitMs > 0) state.nextAttemptAt = toIso(now + waitMs);
  if (request.expiresAt) state.expiresAt = toIso(Date.parse(request.expiresAt));
  if (problem) state.lastError = `It waits for a worker that has the policy ${quote(name)}.`;
  const unresolved = problem && { policy: request.policy, maxAttempts: request.maxAttempts };
  return {
    state,
    options: { policy, contentType, headers, notify, traceparent, unresolved },
    waitMs,
    endpoint,
    problem,
  };
}

function policyOrStandIn(
  catalog: PolicyCatalog,
  kind: Kind,
  choice: PolicyChoice | undefined,
  inheritedFrom: Recipient | undefined,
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
