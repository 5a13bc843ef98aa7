import { type WorkflowExecutionDescription, WorkflowFailedError } from '@temporalio/client';
import { tsToMs } from '@temporalio/common/lib/time';
import type { Known } from '../core/agreement';
import { type DeliveryState, isFinal, isSettled, KINDS, type Kind, mayHideDoubt } from '../core/delivery';
import { hasCode, notFound, PostriderError } from '../core/errors';
import { ID_PATTERN } from '../core/ids';
import { KNOWN_QUERY, PERMANENTLY_FAILED, STATUS_QUERY, WORKFLOW_TYPES } from '../core/temporal-names';
import { SECOND, toIso } from '../core/time';
import { isOpen, isPaused, type RunInfo, type Runs } from './runs';
import { applicationFailureOf, callTemporal, callWorker, reportedError } from './temporal-call';

/** A first attempt holds its workflow task, and with it a query, for up to 8 s. */
const QUERY_TIMEOUT_MS = 20 * SECOND;
/** What an open run knows can wait for the next look, so nobody is held up for it. */
const KNOWN_TIMEOUT_MS = 2 * SECOND;
/** `PENDING_ACTIVITY_STATE_SCHEDULED` in Temporal's API. */
const SCHEDULED = 1;

export function kindOf(run: RunInfo): Kind | undefined {
  return KINDS.find((kind) => WORKFLOW_TYPES[kind] === run.type);
}

/** A delivery's latest run, if Temporal still has one. */
export async function describeRun(runs: Runs, id: string): Promise<WorkflowExecutionDescription | undefined> {
  if (typeof id !== 'string' || !ID_PATTERN.test(id)) throw notFound('delivery', String(id));
  const run = await runs.describe(id);
  if (run && !kindOf(run)) throw notFound('delivery', id);
  return run;
}

/** How a closed run ended: with its delivery's state, with a refusal of its input, or cut off with neither. */
async function endOf(
  { temporal }: Runs,
  { workflowId, runId }: Pick<RunInfo, 'workflowId' | 'runId'>,
): Promise<{ state?: DeliveryState; refusal?: PostriderError }> {
  try {
    const handle = temporal.workflow.getHandle(workflowId, runId);
    return { state: await callTemporal(temporal, () => handle.result(), QUERY_TIMEOUT_MS) };
  } catch (error) {
    if (!(error instanceof WorkflowFailedError)) throw error;
    const failure = applicationFailureOf(error);
    if (failure?.type === PERMANENTLY_FAILED) return { state: failure.details?.[0] as DeliveryState };
    return { refusal: reportedError(error) };
  }
}

export async function refusalOf(runs: Runs, run?: RunInfo): Promise<PostriderError | undefined> {
  return run?.status.name === 'FAILED' ? (await endOf(runs, run)).refusal : undefined;
}

/** What a run knows, or knew at its end. Undefined if it never had its delivery, or is open and cannot say just now. */
export async function knownBy(runs: Runs, run: RunInfo): Promise<Known | undefined> {
  const { temporal } = runs;
  if (['COMPLETED', 'FAILED'].includes(run.status.name)) {
    const { state } = await endOf(runs, run);
    return state && { state, isAnnounced: true };
  }
  if (isOpen(run) && 'pendingWorkflowTask' in run.raw && run.raw.pendingWorkflowTask) return undefined;
  const ask = () => temporal.workflow.getHandle(run.workflowId, run.runId).query<Known | undefined>(KNOWN_QUERY);
  return callWorker(temporal, ask, isOpen(run) ? KNOWN_TIMEOUT_MS : QUERY_TIMEOUT_MS).catch((error) =>
    hasCode(error, 'temporal_unavailable') ? Promise.reject(error) : undefined,
  );
}

/** A delivery's state: from its open run, from how that closed, or else from the log by way of a worker. */
export async function readState(
  runs: Runs,
  id: string,
  run?: WorkflowExecutionDescription,
  queryTimeoutMs = QUERY_TIMEOUT_MS,
): Promise<DeliveryState> {
  if (isPaused(run)) return stateWhilePaused(runs, id);
  const { temporal } = runs;
  const ask = () => temporal.workflow.getHandle(id, run?.runId).query<DeliveryState>(STATUS_QUERY);
  const live = isOpen(run) ? await callWorker(temporal, ask, queryTimeoutMs) : undefined;
  if (live && !isFinal(live) && !mayHideDoubt(live)) {
    // The description is older than the query, so the request that it shows may have ended since.
    return { ...live, sendingSince: isSettled(live) ? null : sendingSince(run) };
  }
  // A final state counts once the run has closed, so that a retry that follows it cannot be taken for an early one.
  const { state = live, refusal } = run && (!live || isFinal(live)) ? await endOf(runs, run) : {};
  if (state && !mayHideDoubt(state)) return state;
  const logged = (await runs.lookUp<DeliveryState | null>('deliveryLookup', id)) ?? state;
  if (logged) return logged;
  throw refusal ?? notFound('delivery', id);
}

async function stateWhilePaused(runs: Runs, id: string): Promise<DeliveryState> {
  const logged = await runs.lookUp<DeliveryState | null>('deliveryLookup', id);
  if (logged) return logged;
  throw new PostriderError('invalid_state', `The workflow ${id} was paused before it began. Unpause it in Temporal.`);
}

export async function currentState(runs: Runs, id: string, queryTimeoutMs?: number): Promise<DeliveryState> {
  return readState(runs, id, await describeRun(runs, id), queryTimeoutMs);
}

/** The state, unless the run is open and no worker is there to tell it. */
export async function stateIfKnown(
  runs: Runs,
  id: string,
  run?: WorkflowExecutionDescription,
): Promise<DeliveryState | undefined> {
  try {
    return await readState(runs, id, run);
  } catch (error) {
    if (hasCode(error, 'worker_unavailable') && isOpen(run)) return undefined;
    throw error;
  }
}

/** A run does not hear when its order's request begins, but Temporal knows when the activity did. */
function sendingSince(run: WorkflowExecutionDescription | undefined): string | null {
  const { lastStartedTime } =
    run?.raw.pendingActivities?.find(
      ({ activityType, state }) => activityType?.name === 'submitOrder' && state !== SCHEDULED,
    ) ?? {};
  return lastStartedTime ? toIso(tsToMs(lastStartedTime)) : null;
}
