import { ApplicationFailure } from '@temporalio/common';
import type { Identity } from '../../src/client/deliveries';
import type { Known } from '../../src/core/agreement';
import type { Attempt, DeliveryState } from '../../src/core/delivery';
import { erased, notFound } from '../../src/core/errors';
import type { Policy } from '../../src/core/policy-schema';
import { SECOND } from '../../src/core/time';
import { agree } from '../../src/sending/agree';
import { changeDelivery } from '../../src/sending/change';
import type { StoredDelivery } from '../../src/store/delivery-log';
import type { Companions } from '../../src/store/delivery-writes';
import type { ActivityDeps } from '../deps';

/**
 * For a run that is about to decide something: the log, once it agrees with the run and no request is under way.
 * Temporal may have given up on a request that is still going on.
 */
export async function rejoin(deps: ActivityDeps, identity: Identity, known?: Known): Promise<StoredDelivery> {
  await deps.outcomes.flush(identity.id);
  const stored = await agree(deps, identity, known);
  if (!stored) {
    const { id } = identity;
    throw (await deps.store.erasures.covers({ id })) ? erased(id) : notFound('delivery', id);
  }
  // Read again, since the batch may have written its outcome just before.
  if (stored.batchId && (await deps.store.batches.takeOver(identity.id, Date.parse(identity.createdAt))))
    return rejoin(deps, identity, known);
  if (!stored.batchId && stored.state.sendingSince === null && !deps.supervisor.isRunning(identity.id)) return stored;
  const message = 'A request is under way. This waits for its outcome, or for its time limit.';
  throw ApplicationFailure.create({ type: 'RequestUnderWay', message, nextRetryDelay: SECOND, category: 'BENIGN' });
}

/**
 * Writes a run's change, and returns what the log then holds. An attempt is a fact, which the log has to take. Any other
 * change is a wish, so null tells the run to rejoin the log first.
 */
export async function record(
  deps: ActivityDeps,
  next: DeliveryState,
  attempt?: Attempt,
  policy?: Policy,
  acts?: Companions['acts'],
): Promise<DeliveryState | null> {
  if (attempt) return (await agree(deps, next, { state: next, attempt, policy }))?.state ?? null;
  const changed = await changeDelivery(deps, { revision: next.revision - 1, sendingSince: null }, next, { acts });
  const logged = changed ?? (await deps.store.log.find(next.id))?.state;
  return logged && logged.revision >= next.revision && logged.sendingSince === null ? logged : null;
}
