import type { Attempt, DeliveryRecord, DeliveryState, Status } from '../../../src/core/delivery';
import type { Page } from '../../../src/core/page';
import { type Params, queryString } from '../state/route';
import { call, get, isNotFound } from './http';

const PATH = 'webhooks/deliveries';

export function listDeliveries(filter: Params, signal: AbortSignal): Promise<Page<DeliveryState>> {
  return get(PATH + queryString(filter), signal);
}

export function readDelivery(id: string, signal: AbortSignal): Promise<DeliveryRecord> {
  return get(`${PATH}/${encodeURIComponent(id)}`, signal);
}

export function listAttempts(id: string, cursor: string, signal: AbortSignal): Promise<Page<Attempt>> {
  return get(`${PATH}/${id}/attempts${queryString({ cursor })}`, signal);
}

/** As `listDeliveries`, but a reference that matches nothing is tried as an id. */
export async function searchDeliveries(filter: Params, signal: AbortSignal): Promise<Page<DeliveryState>> {
  const page = await listDeliveries(filter, signal);
  if (page.data.length > 0 || !filter.reference) return page;
  try {
    return { data: [await readDelivery(filter.reference, signal)], nextCursor: null };
  } catch (error) {
    if (isNotFound(error)) return page;
    throw error;
  }
}

/** Not accepted if the delivery has left the round or the status in which the user saw it. */
export function retryDelivery({ id, round, status }: DeliveryState): Promise<{ accepted: boolean }> {
  return call('POST', `${PATH}/${id}/retry`, { ifRound: round, ifStatus: [status] });
}

export function cancelDelivery({ id }: DeliveryState): Promise<{ status: Status | null }> {
  return call('POST', `${PATH}/${id}/cancel`);
}

export function countRetryable(filter: Params, signal: AbortSignal): Promise<{ matched: number }> {
  return call('POST', `${PATH}/retry`, { ...filter, dryRun: true }, signal);
}

export function startBulkRetry(filter: Params): Promise<{ jobId: string }> {
  return call('POST', `${PATH}/retry`, filter);
}
