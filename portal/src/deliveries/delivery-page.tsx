import type { VNode } from 'preact';
import { type DeliveryRecord, isSettled } from '../../../src/core/delivery';
import { msUntil, SECOND } from '../../../src/core/time';
import { readDelivery } from '../api/deliveries';
import { useQuery } from '../state/use-query';
import { Loaded } from '../ui/loaded';
import { NotFound } from '../ui/page';
import { DeliveryView } from './delivery-view';

const BUSY_REFRESH_MS = SECOND;
const IDLE_REFRESH_MS = 10 * SECOND;

/** A record carries its payload, so it is read often only while an attempt is due. */
function refreshMs(delivery: DeliveryRecord): number {
  if (delivery.isCancelPending) return BUSY_REFRESH_MS;
  if (isSettled(delivery)) return IDLE_REFRESH_MS;
  return Math.min(IDLE_REFRESH_MS, Math.max(BUSY_REFRESH_MS, msUntil(delivery.nextAttemptAt, Date.now())));
}

export function DeliveryPage({ id }: { id: string }): VNode {
  const query = useQuery(['delivery', id], (signal) => readDelivery(id, signal), refreshMs);
  return (
    <Loaded query={query} missing={<NotFound what="delivery" />}>
      {(delivery) => <DeliveryView delivery={delivery} />}
    </Loaded>
  );
}
