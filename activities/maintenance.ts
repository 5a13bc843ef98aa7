import { recheckWaiting } from '../src/admin/recheck';
import { isFinal, WAITING_STATUSES } from '../src/core/delivery';
import { MINUTE } from '../src/core/time';
import { compareRuns } from './compare-runs';
import type { ActivityDeps } from './deps';
import { forEachOf } from './heartbeat';

const PAGE_SIZE = 500;
/** Longer than an attempt may take, so that those in flight are not looked into. */
const OVERDUE_MS = 10 * MINUTE;
/** The cursor of a chore that keeps its own place in the log. */
const MORE = 'more';

type Mend = (id: string) => Promise<unknown>;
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
  const filter = { status: [...WAITING_STATUSES], dueBefore: Date.now() - OVERDUE_MS };
  const { data, nextCursor } = await store.history.walk(filter, { limit: PAGE_SIZE, cursor });
  await forEachOf(data, ({ id }) => mend(id));
  return nextCursor;
}

/** Finishes the announcements and deactivations that a crash interrupted. */
async function finishInterrupted(deps: ActivityDeps, mend: Mend): Promise<string | null> {
  const unannounced = await deps.store.log.unannounced(PAGE_SIZE);
  await forEachOf(unannounced, mend);
  if (unannounced.length === PAGE_SIZE) return MORE;
  await forEachOf(await deps.store.history.blockedScopes(), (scope) => recheckWaiting(deps, scope));
  return null;
}

/** Deletes the deliveries that have not changed for the retention time, unless their workflow is open. */
async function prune({ store, runs, retentionMs }: ActivityDeps, _: Mend, cursor?: string): Promise<string | null> {
  const cutoff = Date.now() - retentionMs;
  const { data, nextCursor } = await store.history.walk(
    { status: ['success', 'cancelled', 'permanently_failed'], updatedBefore: cutoff },
    { limit: PAGE_SIZE, cursor },
  );
  const closed = await forEachOf(data, async (state) =>
    isFinal(state) || !(await runs.isOpen(state.id)) ? [state.id] : [],
  );
  await store.retention.deleteDeliveries(closed.flat(), cutoff);
  if (nextCursor === null) await store.retention.deleteLeftovers(cutoff);
  return nextCursor;
}
