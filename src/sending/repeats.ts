import { idempotencyConflict } from '../core/errors';
import type { DeliveryRequest } from '../core/request';
import type { StoredDelivery } from '../store/delivery-log';
import type { Store } from '../store/store';

/** The delivery that this request has made already, if any. Throws if the log has its id for another request. */
export async function findRepeat(
  { log, endpoints }: Store,
  id: string,
  { body, account, endpointId }: DeliveryRequest,
): Promise<StoredDelivery | undefined> {
  const stored = await log.find(id);
  if (!stored) return undefined;
  // An id derives from the endpoint's and not from its account, and release 0.1.0 let an endpoint's id change hands.
  const sender = account ?? (endpointId && (await endpoints.ownerOf(endpointId)));
  const isAnothers = sender && stored.state.account !== null && stored.state.account !== sender;
  if (isAnothers || (await log.body(id))?.toString() !== body) throw idempotencyConflict(id);
  return stored;
}
