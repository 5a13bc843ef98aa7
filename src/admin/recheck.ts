import { WAITING_STATUSES } from '../core/delivery';
import type { DeliveryFilter } from '../core/filter';
import { randomId } from '../core/ids';
import { codeSpan } from '../core/summary';
import type { Services } from '../sending/services';

/** Has the waiting deliveries of an endpoint or an account look at it again, so that they fail at once if it is off. */
export async function recheckWaiting(
  { store, runs }: Services,
  scope: { endpointId: string } | { account: string },
): Promise<void> {
  const filter: DeliveryFilter = { ...scope, status: [...WAITING_STATUSES] };
  if ((await store.history.walk(filter, { limit: 1 })).data.length === 0) return;
  const staticSummary = `Recheck the waiting deliveries of ${codeSpan(filter.endpointId ?? filter.account ?? '', 60)}`;
  await runs.launch('recheckDeliveries', randomId('recheck'), [{ filter }], { staticSummary });
}
