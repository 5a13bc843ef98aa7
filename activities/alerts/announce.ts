import { LRUCache } from 'lru-cache';
import { EndpointOperations } from '../../src/admin/endpoints';
import { GATHER_MS, type WatchedDestination } from '../../src/core/alert-watch';
import { type DeliveryState, OPERATOR_ACCOUNT } from '../../src/core/delivery';
import { derivedId } from '../../src/core/ids';
import { SIGNALS } from '../../src/core/temporal-names';
import { meansGone } from '../../src/core/verdict';
import { raiseAlert } from '../../src/sending/alerts';
import { reconcile } from '../../src/sending/reconcile';
import type { ActivityDeps } from '../deps';

export type Announcer = (state: DeliveryState) => Promise<void>;

/** Does what follows from a delivery having settled: a deactivation after a 410, and the operator's alerts. */
export function createAnnouncer(deps: ActivityDeps): Announcer {
  // A watch looks a whole GATHER_MS after it is woken, so it also sees what this memory kept from waking it again.
  const woken = new LRUCache<string, true>({ max: 10_000, ttl: GATHER_MS / 2 });

  return async (state) => {
    const { id, kind, status, reason, account } = state;
    if (kind === 'webhook' && reason === 'rejected') await deactivateIfGone(deps, state);
    if (account === OPERATOR_ACCOUNT || (await deps.store.erasures.covers(state))) return;
    if (kind === 'submission') return raiseAlert(deps, 'submission.settled', `${id}:${state.revision}`, state);

    const destination = watchedDestinationOf(deps, state);
    const { key } = destination;
    if (status === 'permanently_failed' && reason) await deps.store.failures.add(key, state, reason);
    if (woken.has(key)) return;
    const wokenAt = performance.now();
    await deps.runs.signalWithStart('alertWatch', key, { destination }, SIGNALS.wake);
    woken.set(key, true, { start: wokenAt });
  };
}

export function watchedDestinationOf(
  { runs }: ActivityDeps,
  { endpointId, account, url }: Omit<WatchedDestination, 'key'>,
): WatchedDestination {
  const origin = endpointId === null && url !== null ? new URL(url).origin : null;
  return {
    key: derivedId('alerts', [runs.taskQueue, endpointId, origin, account]),
    endpointId,
    account,
    url: origin ?? url,
  };
}

/** Reconciles a delivery, and if no run is left to announce its end, does that. A crash leaves it owed. */
export async function reconcileAndAnnounce(
  deps: ActivityDeps,
  announce: Announcer,
  id: string,
): Promise<DeliveryState | null> {
  const stored = await reconcile(deps, id);
  if (stored?.announcement !== 'owed') return stored?.state ?? null;
  const { state, options } = stored;
  await announce(state);
  if (options.notify) await deps.runs.signal(options.notify.workflowId, options.notify.signal, state);
  await deps.store.log.noteAnnouncement(state, 'made');
  return state;
}

async function deactivateIfGone(deps: ActivityDeps, { id, endpointId }: DeliveryState): Promise<void> {
  if (endpointId === null) return;
  const { store } = deps;
  const last = (await store.history.attempts(id, { limit: 1 })).data[0];
  const policy = (await store.log.find(id))?.options.policy;
  if (!last || !policy || !meansGone(policy, last.statusCode)) return;
  const endpoint = await store.endpoints.find(endpointId);
  // An answer from before the endpoint was last changed says nothing of what it is now.
  if (endpoint?.active && endpoint.updatedAt <= last.startedAt)
    await new EndpointOperations(deps, 'gone').update(endpointId, { active: false });
}
