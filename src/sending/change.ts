import type { DeliveryState } from '../core/delivery';
import { destinationOf } from '../core/line';
import type { Change, Companions } from '../store/delivery-writes';
import type { Services } from './services';

/** Changes deliveries in the log, and signals whoever that calls. A writer that was overtaken is not in the answer. */
export async function changeDeliveries(
  { store, calls }: Services,
  changes: Change[],
): Promise<Map<string, DeliveryState>> {
  const { states, calls: made } = await store.log.change(changes);
  await calls.send(made);
  const overtaken = changes.filter(({ next }) => !states.has(next.id));
  for (const destination of new Set(overtaken.map(({ next }) => destinationOf(next)))) await calls.resend(destination);
  return states;
}

export async function changeDelivery(
  services: Services,
  seen: Change['seen'],
  next: DeliveryState,
  companions?: Companions,
): Promise<DeliveryState | undefined> {
  return (await changeDeliveries(services, [{ seen, next, ...companions }])).get(next.id);
}
