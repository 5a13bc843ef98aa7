import type { Known } from '../../src/core/agreement';
import type { DeliveryState } from '../../src/core/delivery';
import type { DeliveryFilter } from '../../src/core/filter';
import { SIGNALS } from '../../src/core/temporal-names';
import { afterRefusal } from '../../src/core/transitions';
import { changeDelivery } from '../../src/sending/change';
import { findTarget } from '../attempt/target';
import type { ActivityDeps } from '../deps';
import { forEachOf } from '../heartbeat';
import { rejoin } from './rejoin';

const RECHECK_PAGE_SIZE = 200;

/** For a run that was told that its endpoint or account has changed. */
export async function recheck(deps: ActivityDeps, known: Known): Promise<DeliveryState> {
  return failIfUnwanted(deps, (await rejoin(deps, known.state, known)).state);
}

/** Fails a waiting delivery at once if its endpoint or account takes none. */
export async function failIfUnwanted(deps: ActivityDeps, state: DeliveryState): Promise<DeliveryState> {
  const target = await findTarget(deps, state);
  const refused = typeof target === 'string' ? afterRefusal(state, target, Date.now()) : state;
  if (refused === state) return state;
  return (await changeDelivery(deps, state, refused)) ?? recheck(deps, { state });
}

/** Returns the cursor of the next page. */
export async function signalRecheck(
  { store, calls }: ActivityDeps,
  filter: DeliveryFilter,
  cursor?: string,
): Promise<string | null> {
  const { data, nextCursor } = await store.history.walk(filter, { limit: RECHECK_PAGE_SIZE, cursor });
  await forEachOf(data, ({ id }) => calls.wake(id, SIGNALS.recheck));
  return nextCursor;
}
