import type { WorkflowExecutionInfo } from '@temporalio/client';
import { inputOf } from '../../src/client/past-runs';
import { isOpen } from '../../src/client/runs';
import { type DeliveryState, isFinal, isSettled } from '../../src/core/delivery';
import { BATCH_WORKFLOW, failedRoundIn, WORKFLOW_TYPES } from '../../src/core/temporal-names';
import { HOUR, MINUTE, toIso } from '../../src/core/time';
import type { ActivityDeps } from '../deps';
import { forEachOf } from '../heartbeat';

const PAGE_SIZE = 500;
/** So that a pass after a long outage, or the restore of an old backup, keeps its progress. */
const WINDOW_MS = HOUR;
/** Temporal's listing lags, and clocks differ. */
const OVERLAP_MS = MINUTE;

/**
 * Looks through the runs that have begun or closed since the log last did so, and hands `mend` those that the log does
 * not match: they were terminated, or the log was restored. Returns whether it has caught up.
 */
export async function compareRuns(deps: ActivityDeps, mend: (id: string) => Promise<unknown>): Promise<boolean> {
  const { store, runs, retentionMs } = deps;
  const from = await store.log.comparedUntil('compared_until');
  const until = Math.min(from + WINDOW_MS, Date.now());
  const isLast = until < from + WINDOW_MS;
  const window = `BETWEEN '${toIso(from - OVERLAP_MS)}' AND '${toIso(until + OVERLAP_MS)}'`;
  const queue = `TaskQueue = ${JSON.stringify(runs.taskQueue)}`;
  const ours = `${queue} AND WorkflowType IN ('${Object.values(WORKFLOW_TYPES).join("', '")}')`;

  async function comparePage(page: WorkflowExecutionInfo[]): Promise<void> {
    const logged = await store.log.findAll(page.map(({ workflowId }) => workflowId));
    const differing = page.filter((run) => {
      const state = logged.get(run.workflowId)?.state;
      const mayBePruned = !isOpen(run) && run.startTime.getTime() < Date.now() - retentionMs;
      return state ? !matches(run, state) : !mayBePruned;
    });
    await forEachOf([...new Set(differing.map(({ workflowId }) => workflowId))], mend);
  }

  for (const which of [`CloseTime ${window}`, `ExecutionStatus = 'Running' AND StartTime ${window}`]) {
    const page: WorkflowExecutionInfo[] = [];
    for await (const run of runs.temporal.workflow.list({ query: `${ours} AND ${which}`, pageSize: PAGE_SIZE })) {
      if (page.push(run) === PAGE_SIZE) await comparePage(page.splice(0));
    }
    await comparePage(page);
  }
  const cutOff = `${queue} AND WorkflowType = '${BATCH_WORKFLOW}' AND ExecutionStatus != 'Completed' AND CloseTime ${window}`;
  for await (const batch of runs.temporal.workflow.list({ query: cutOff })) {
    const rows = await store.log.findAll(((await inputOf(runs, batch)) as { ids?: string[] } | undefined)?.ids ?? []);
    await forEachOf(
      [...rows.values()].filter(({ batchId }) => batchId !== null),
      ({ state }) => mend(state.id),
    );
  }
  await store.log.noteCompared('compared_until', from, until);
  if (!isLast) return false;

  // An open webhook that is ahead of the log mends it at its next step. A failed order may never take one, so each
  // pass looks at one page of them, newest first, and begins again after the oldest.
  const before = await store.log.comparedUntil('orders_compared_until');
  const orders = `ExecutionStatus = 'Running' AND WorkflowType = '${WORKFLOW_TYPES.submission}'`;
  const query = `${ours} AND ${orders} AND StartTime <= '${toIso(before || Date.now())}'`;
  const page: WorkflowExecutionInfo[] = [];
  for await (const run of runs.temporal.workflow.list({ query, pageSize: PAGE_SIZE })) {
    if (page.push(run) === PAGE_SIZE) break;
  }
  await comparePage(page);
  await store.log.noteCompared('orders_compared_until', before, page[PAGE_SIZE - 1]?.startTime.getTime() ?? 0);
  return true;
}

/** Whether a run's entry in the listing is what the log would lead one to expect. */
function matches(run: WorkflowExecutionInfo, state: DeliveryState): boolean {
  const failedRound = failedRoundIn(run.memo);
  if (failedRound > state.round || (failedRound === state.round && !isSettled(state))) return false;
  if (isOpen(run)) return !isFinal(state);
  const startedAt = run.startTime.toISOString();
  const hasSeenRun = state.createdAt === startedAt || state.updatedAt >= startedAt;
  if (run.status.name === 'COMPLETED') return hasSeenRun && isFinal(state);
  if (run.status.name === 'FAILED') return hasSeenRun && isSettled(state);
  return run.status.name === 'CONTINUED_AS_NEW';
}
