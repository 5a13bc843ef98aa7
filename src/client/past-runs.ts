// What Temporal still holds of a delivery, for when the log has lost it.
import { WorkflowNotFoundError } from '@temporalio/client';
import type { Known } from '../core/agreement';
import { kindOf, knownBy } from './run-state';
import { isOpen, type RunInfo, type Runs } from './runs';
import { callTemporal, firstValueIn, unless } from './temporal-call';

/** The argument that a run was started with. */
export async function inputOf({ temporal }: Runs, { workflowId, runId }: RunInfo): Promise<unknown> {
  const firstPage = { namespace: temporal.options.namespace, execution: { workflowId, runId }, maximumPageSize: 1 };
  const { history } = await callTemporal(temporal, () =>
    temporal.workflowService.getWorkflowExecutionHistory(firstPage),
  );
  return firstValueIn(temporal, history?.events?.[0]?.workflowExecutionStartedEventAttributes?.input?.payloads ?? []);
}

/** A delivery's closed runs, newest first. Temporal's listing can lag by a moment, but a restore takes longer. */
export async function closedRunsOf(runs: Runs, id: string): Promise<RunInfo[]> {
  const closed = (await runs.list(`WorkflowId = '${id}'`)).filter((run) => kindOf(run) && !isOpen(run));
  return closed.sort((a, b) => b.startTime.getTime() - a.startTime.getTime());
}

/** What the last run knew that had the delivery and has closed. */
export async function knownByPastRuns(runs: Runs, id: string): Promise<Known | undefined> {
  for (const run of await closedRunsOf(runs, id)) {
    const known = await unless(WorkflowNotFoundError, knownBy(runs, run));
    if (known) return known;
  }
  return undefined;
}
