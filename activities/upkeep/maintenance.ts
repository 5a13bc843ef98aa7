import { setImmediate } from 'node:timers/promises';
import { ErasureOperations } from '../../src/admin/erasures';
import { recheckWaiting } from '../../src/admin/recheck';
import { type DeliveryState, isFinal, WAITING_STATUSES } from '../../src/core/delivery';
import { DAY, MINUTE } from '../../src/core/time';
import type { ActivityDeps } from '../deps';
import { forEachOf } from '../heartbeat';
import { deleteDoomedRuns } from '../jobs/doomed-runs';
import { compareRuns } from './compare-runs';

const PAGE_SIZE = 500;
const LINES_PER_PAGE = 20;
/** Longer than an attempt may take, so that those in flight are not looked into. */
const OVERDUE_MS = 10 * MINUTE;
/** How long a failed delivery that is past its retention, and still open, is left alone. */
const LOOK_AGAIN_MS = 7 * DAY;
/** The cursor of a chore that keeps its own place in the log. */
const MORE = 'more';

type Mend = (id: string) => Promise<DeliveryState | null>;
/** Does one page, and returns the cursor of the next. */
type Chore = (deps: ActivityDeps, mend: Mend, cursor: string | undefined) => Promise<string | null>;

/** By the names that histories know them by. */
export const CHORES = {
  terminated: async (deps, mend) => ((await compareRuns(deps, mend)) ? null : MORE),
  overdue: mendOverdue,
  deactivations: finishInterrupted,
  prune,
} satisfies Record<string, Chore>;

export type ChoreName = keyof typeof CHORES;

/** Finds the deliveries whose runs Temporal has lost, once their attempt is overdue. */
async function mendOverdue({ store }: ActivityDeps, mend: Mend, cursor?: string): Promise<string | null> {
  const now = Date.now();
  const filter = { status: [...WAITING_STATUSES], dueBefore: now - OVERDUE_MS, lookAt: now };
  const { data, nextCursor } = await store.history.walk(filter, { limit: PAGE_SIZE, cursor });
  await forEachOf(data, async (state) => {
    await mend(state.id);
    // One that stays as it is gets its next look when it is twice as late.
    await store.log.lookAgainAt(state, 2 * now - Date.parse(state.nextAttemptAt ?? state.createdAt));
  });
  return nextCursor;
}

/** Finishes the announcements, calls, deactivations and erasures that a crash interrupted. */
async function finishInterrupted(deps: ActivityDeps, mend: Mend, cursor = ''): Promise<string | null> {
  const { store } = deps;
  const unannounced = await store.log.unannounced(PAGE_SIZE);
  await forEachOf(unannounced, mend);
  if (unannounced.length === PAGE_SIZE) return cursor;
  const lines = await store.lines.standing(cursor, LINES_PER_PAGE);
  for (const destination of lines) await mendLine(deps, mend, destination);
  if (lines.length === LINES_PER_PAGE) return lines.at(-1) ?? null;
  await forEachOf(await store.history.blockedScopes(), (scope) => recheckWaiting(deps, scope));
  await new ErasureOperations(deps).resumeInterrupted();
  for (let after: string | null = ''; after !== null; ) after = await deleteDoomedRuns(deps, after);
  return null;
}

/** Looks only at those who are called: it frees the calls of runs that are gone, and repeats those that were lost. */
async function mendLine({ store, calls }: ActivityDeps, mend: Mend, destination: string): Promise<void> {
  await calls.send(await store.lines.callNext(destination));
  for (let hasFreed = true; hasFreed; ) {
    const states = await forEachOf(await store.lines.calls(destination, ['called', 'sending']), ({ id }) => mend(id));
    hasFreed = states.some((state) => state?.reason === 'terminated');
  }
}

/** Deletes the deliveries that have not changed for the retention time, unless their workflow is open. */
async function prune({ store, runs, retentionMs }: ActivityDeps, _: Mend, cursor?: string): Promise<string | null> {
  const cutoff = Date.now() - retentionMs;
  const { data, nextCursor } = await store.history.walk(
    { status: ['success', 'cancelled', 'permanently_failed'], updatedBefore: cutoff, lookAt: Date.now() },
    { limit: PAGE_SIZE, cursor },
  );
  const closed = await forEachOf(data, async (state) => {
    if (isFinal(state) || !(await runs.isOpen(state.id))) return [state.id];
    await store.log.lookAgainAt(state, Date.now() + Math.min(retentionMs, LOOK_AGAIN_MS));
    return [];
  });
  await store.retention.deleteDeliveries(closed.flat(), cutoff);
  if (nextCursor !== null) return nextCursor;
  while (await store.retention.deleteEvents(cutoff, PAGE_SIZE)) await setImmediate();
  await store.retention.deleteLeftovers(cutoff);
  return null;
}
