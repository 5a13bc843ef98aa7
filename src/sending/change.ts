import type { DeliveryState } from '../core/delivery';
import { destinationOf } from '../core/line';
import type { DeliveryLog } from '../store/delivery-log';
import type { Services } from './services';

/** Changes a delivery in the log, and signals whoever that calls. Undefined if the writer was overtaken. */
export async function changeDelivery(
  { store, calls }: Services,
  ...[seen, next, companions]: Parameters<DeliveryLog['change']>
): Promise<DeliveryState | undefined> {
  const changed = await store.log.change(seen, next, companions);
  await (changed ? calls.send(changed.calls) : calls.resend(destinationOf(next)));
  return changed?.state;
}
