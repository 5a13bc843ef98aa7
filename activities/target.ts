import type { DeliveryState, Reason } from '../src/core/delivery';
import { type Credentials, DEFAULT_MAX_CONCURRENCY } from '../src/core/endpoint';
import type { ActivityDeps } from './deps';

/** Where a delivery goes at this moment, and under which limits. */
export interface Target {
  url: string;
  /** The destination, for the limit on requests in flight. */
  key: string;
  maxConcurrency: number;
  rateLimit: number | null;
  isFailing: boolean;
  credentials(): Credentials;
}

/** Reads the endpoint and the account afresh. Returns the reason instead if the delivery may not be sent. */
export async function findTarget(
  { store, signingSecret }: ActivityDeps,
  state: DeliveryState,
): Promise<Target | Reason> {
  const { kind, account, endpointId, url } = state;
  if (endpointId === null && url !== null) {
    if (kind === 'webhook' && account !== null && !(await store.accounts.supportsWebhooks(account))) {
      return 'webhooks_unsupported';
    }
    const { origin, pathname } = new URL(url);
    const credentials = () => ({ secret: signingSecret, retiring: [], headers: {}, basicAuth: null });
    const limits = { maxConcurrency: DEFAULT_MAX_CONCURRENCY, rateLimit: null };
    return { url, key: origin + pathname, ...limits, isFailing: false, credentials };
  }

  const endpoint = endpointId === null ? undefined : await store.endpoints.recipient(endpointId);
  if (!endpoint) return 'endpoint_inactive';
  if ((account ?? endpoint.account) !== endpoint.account) return 'account_mismatch';
  if (kind === 'webhook' && !endpoint.webhooksSupported) return 'webhooks_unsupported';
  if (!endpoint.active) return 'endpoint_inactive';
  return {
    url: endpoint.url,
    key: endpoint.id,
    maxConcurrency: endpoint.maxConcurrency ?? DEFAULT_MAX_CONCURRENCY,
    rateLimit: endpoint.rateLimit,
    isFailing: endpoint.failingSince !== null,
    credentials: endpoint.credentials,
  };
}
