import { kindOf, knownBy, refusalOf } from '../client/run-state';
import { isOpen } from '../client/runs';
import { isFinal, isSettled } from '../core/delivery';
import { awaitsCall, hasCall } from '../core/line';
import { about } from '../core/logger';
import { SIGNALS } from '../core/temporal-names';
import { afterRefusal } from '../core/transitions';
import type { StoredDelivery } from '../store/delivery-log';
import { agree } from './agree';
import { changeDelivery } from './change';
import type { Services } from './services';

/** From outside a delivery's run: has the log agree with it, and settles what a run that is gone has left undone. */
export async function reconcile(services: Services, id: string): Promise<StoredDelivery | undefined> {
  const { store, runs } = services;
  const run = await runs.describe(id);
  const kind = run && kindOf(run);
  const known = run && kind && (await knownBy(runs, run));
  const found = await store.log.find(id);
  if (found?.batchId) return isOpen(run) ? found : finishForBatch(services, found, found.batchId);
  const logged = found?.state;
  // An open run writes its own row, and one that was refused has no delivery.
  const isOwedRow = run && kind && (known || !(isOpen(run) || (await refusalOf(runs, run))));
  const identity = logged ?? (isOwedRow && { id, kind, createdAt: run.startTime.toISOString() });
  const stored = identity ? await agree(services, identity, known) : undefined;
  if (!stored) return undefined;

  const hasMissedEnd = isSettled(stored.state) && stored.state.revision > (known?.state.revision ?? -1);
  if (isOpen(run)) {
    if (known && hasMissedEnd && isFinal(stored.state)) await runs.signal(id, SIGNALS.progress, stored.state);
    // A restore has lost its place, or a crash its call.
    if (known?.awaitsCall && !awaitsCall(await store.lines.stageOf(id))) await runs.signal(id, SIGNALS.call);
    return stored;
  }
  const wasCutOff = run !== undefined && !['COMPLETED', 'FAILED'].includes(run.status.name);
  const finished = await finishForRun(services, stored, known ? hasMissedEnd || !known.isAnnounced : wasCutOff);
  for (const { workflowId, signal } of known?.watchers ?? []) await runs.signal(workflowId, signal);
  return finished;
}

/** Starts the run that a delivery needs, if its batch or its line will not. */
async function finishForBatch(
  { store, runs }: Services,
  stored: StoredDelivery,
  batchId: string,
): Promise<StoredDelivery> {
  const { state, options, hasPlace } = stored;
  if (state.status === 'success' && !options.notify) return stored;
  const stage = hasPlace ? await store.lines.stageOf(state.id) : undefined;
  if (hasCall(stage) || !(awaitsCall(stage) || (await runs.isOpen(batchId)))) await runs.takeOver(state);
  return stored;
}

/** `isUntold`: if the delivery has settled, its run did not live to announce that. */
async function finishForRun(
  services: Services,
  stored: StoredDelivery,
  isUntold: boolean,
): Promise<StoredDelivery | undefined> {
  const { store, runs, logger } = services;
  const { state, present, announcement } = stored;
  const isTerminated = !isSettled(state) && state.sendingSince === null;
  const owesAnnouncement = isSettled(state) && isUntold && announcement === null;
  const hasDeadRetry = present.round > state.round;
  // Looking again, since a retry may have started a new run meanwhile.
  if (!(isTerminated || owesAnnouncement || hasDeadRetry) || (await runs.isOpen(state.id))) return stored;

  if (hasDeadRetry) await store.log.noteRetry(state.id, null);
  if (owesAnnouncement) await store.log.noteAnnouncement(state, 'owed');
  const terminated = afterRefusal(state, 'terminated', Date.now());
  if (isTerminated && (await changeDelivery(services, state, terminated, { owesAnnouncement: true }))) {
    logger.warn(about(state), 'workflow terminated');
  }
  return store.log.find(state.id);
}
