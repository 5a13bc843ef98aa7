import type { Credentials } from '../../src/core/credentials';
import type { DeliveryState, Reason } from '../../src/core/delivery';
import { DEFAULT_MAX_CONCURRENCY } from '../../src/core/endpoint';
import { destinationOf, type Limits } from '../../src/core/line';
import type { Recipient } from '../../src/store/endpoints';
import type { ActivityDeps } from '../deps';

/** Where a delivery goes at this moment, and under which limits. */
export interface Target extends Limits {
  url: string;
  destination: string;
  isMerchants?: boolean;
  credentials(): Credentials;
}

/** Reads the endpoint and the account afresh. Returns the reason instead if the delivery may not be sent. */
export async function findTarget(deps: ActivityDeps, state: DeliveryState): Promise<Target | Reason> {
  return (await findTargets(deps, [state]))(state);
}

/** Reads for all these deliveries at once, and returns the function that gives each its target. */
export async function findTargets(
  { store, signingSecret }: ActivityDeps,
  states: DeliveryState[],
): Promise<(state: DeliveryState) => Target | Reason> {
  const endpoints = await store.endpoints.recipients(states.flatMap(({ endpointId }) => endpointId ?? []));
  const switchedOff = await store.accounts.withoutWebhooks(
    states.flatMap(({ endpointId, account }) => (endpointId === null && account) || []),
  );
  const erased = await store.erasures.among(states);
  return (state) =>
    erased.has(state.id)
      ? 'erased'
      : targetOf(state, endpoints.get(state.endpointId ?? ''), switchedOff, signingSecret);
}

function targetOf(
  state: DeliveryState,
  endpoint: Recipient | undefined,
  switchedOff: Set<string>,
  signingSecret: string,
): Target | Reason {
  const { kind, account, endpointId, url } = state;
  if (endpointId === null && url !== null) {
    if (kind === 'webhook' && account !== null && switchedOff.has(account)) {
      return 'webhooks_unsupported';
    }
    const credentials = () => ({ secret: signingSecret, retiring: [], headers: {}, basicAuth: null });
    const limits = { maxConcurrency: DEFAULT_MAX_CONCURRENCY, rateLimit: null };
    return { url, destination: destinationOf(state), ...limits, credentials };
  }

  if (!endpoint) return 'endpoint_inactive';
  if ((account ?? endpoint.account) !== endpoint.account) return 'account_mismatch';
  if (kind === 'webhook' && !endpoint.webhooksSupported) return 'webhooks_unsupported';
  if (!endpoint.active) return 'endpoint_inactive';
  return {
    url: endpoint.url,
    destination: endpoint.id,
    maxConcurrency: endpoint.maxConcurrency ?? DEFAULT_MAX_CONCURRENCY,
    rateLimit: endpoint.rateLimit,
    isMerchants: endpoint.merchantGuarded,
    credentials: endpoint.credentials,
  };
}
