import type { Item } from '../core/batch';
import { erased, idempotencyConflict } from '../core/errors';
import type { DeliveryRequest } from '../core/request';
import type { StoredDelivery } from '../store/delivery-log';
import type { Store } from '../store/store';

export interface Repeat {
  stored: StoredDelivery;
  /** The log has the id for another request. */
  isConflict: boolean;
}

/** The deliveries that the log has under these requests' ids. */
export async function findRepeats(
  { log, endpoints }: Store,
  items: Item<DeliveryRequest>[],
): Promise<Map<string, Repeat>> {
  const found = await log.findAll(items.map(({ id }) => id));
  const bodies = await log.bodies([...found.keys()]);
  const repeats = new Map<string, Repeat>();
  for (const {
    id,
    request: { body, account, endpointId },
  } of items) {
    const stored = found.get(id);
    if (!stored) continue;
    // An id derives from the endpoint's and not from its account, and release 0.1.0 let an endpoint's id change hands.
    const sender = account ?? (endpointId && (await endpoints.ownerOf(endpointId)));
    const isAnothers = Boolean(sender) && stored.state.account !== null && stored.state.account !== sender;
    repeats.set(id, { stored, isConflict: isAnothers || bodies.get(id)?.toString() !== body });
  }
  return repeats;
}

/** The delivery that this request has made already, if any. Throws if its id is another request's, or was erased. */
export async function findRepeat(
  store: Store,
  id: string,
  request: DeliveryRequest,
): Promise<StoredDelivery | undefined> {
  const repeat = (await findRepeats(store, [{ id, request }])).get(id);
  if (repeat?.isConflict) throw idempotencyConflict(id);
  if (!repeat && (await store.erasures.covers({ id }))) throw erased(id);
  return repeat?.stored;
}
