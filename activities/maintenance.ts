import { recheckWaiting } from '../src/admin/recheck';
import { callTemporal } from '../src/client/temporal-call';
import { type DeliveryState, isFinal, isSettled, WAITING_STATUSES } from '../src/core/delivery';
import { WORKFLOW_TYPES } from '../src/core/temporal-names';
import { HOUR, MINUTE, toIso } from '../src/core/time';
import { afterRefusal } from '../src/core/transitions';
import { createAnnouncer } from './announce';
import type { ActivityDeps } from './deps';
import { loadDelivery } from './lost-attempt';
import { forEachOf } from './support';

const PAGE_SIZE = 500;
/** Longer than an attempt may take, so that those in flight are not looked into. */
const OVERDUE_MS = 10 * MINUTE;

/** Does one page, and returns the cursor of the next. */
type Chore = (deps: ActivityDeps, cursor: string | undefined) => Promise<string | null>;

export const CHORES = {
  /** Finds terminated workflows quickly, through Temporal's listing. */
  async terminated(deps, cursor) {
    const { temporal } = deps.runs;
    const types = Object.values(WORKFLOW_TYPES).map((type) => `'${type}'`);
    // To the hour, so that every page of one pass asks the same question.
    const since = toIso((Math.floor(Date.now() / HOUR) - 1) * HOUR);
    const request = {
      namespace: temporal.options.namespace,
      query: `WorkflowType IN (${types}) AND ExecutionStatus IN ('Terminated', 'TimedOut') AND CloseTime > '${since}'`,
      pageSize: PAGE_SIZE,
      nextPageToken: cursor === undefined ? undefined : Buffer.from(cursor, 'base64'),
    };
    const page = await callTemporal(temporal, () => temporal.workflowService.listWorkflowExecutions(request), MINUTE);
    await forEachOf(page.executions, ({ execution }) => reconcile(deps, execution?.workflowId ?? ''));
    return page.nextPageToken?.length ? Buffer.from(page.nextPageToken).toString('base64') : null;
  },

  /** Finds every other delivery that has lost its workflow, once its attempt is overdue. */
  async overdue(deps, cursor) {
    const filter = { status: [...WAITING_STATUSES], dueBefore: Date.now() - OVERDUE_MS };
    const { data, nextCursor } = await deps.store.history.walk(filter, { limit: PAGE_SIZE, cursor });
    await forEachOf(data, ({ id }) => reconcile(deps, id));
    return nextCursor;
  },

  /** Finishes deactivations that a crash interrupted. */
  async deactivations(deps) {
    await forEachOf(await deps.store.history.blockedScopes(), (scope) => recheckWaiting(deps, scope));
    return null;
  },

  /** Deletes the deliveries that have not changed for the retention time, unless their workflow is open. */
  async prune({ store, runs, retentionMs }, cursor) {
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
  },
} satisfies Record<string, Chore>;

export type ChoreName = keyof typeof CHORES;

/** A delivery's state in the log, after marking it `terminated` if it was waiting and its workflow is gone. */
export async function reconcile(deps: ActivityDeps, id: string): Promise<DeliveryState | null> {
  const { store, runs, logger } = deps;
  const seen = (await store.log.find(id))?.state;
  if (!seen || (await runs.isOpen(id))) return seen ?? null;
  await store.log.unmarkRetried(id);
  // Read again: a run that closed just now has settled it.
  const stored = await loadDelivery(store, id);
  if (!stored || isSettled(stored.state)) return stored?.state ?? null;
  if (await runs.isOpen(id)) return stored.state;

  const state = await store.log.record(afterRefusal(stored.state, 'terminated', Date.now()));
  logger.warn({ id }, 'workflow terminated');
  await createAnnouncer(deps)(state);
  const { notify } = stored.options;
  if (notify) await runs.signal(notify.workflowId, notify.signal, state);
  return state;
}
