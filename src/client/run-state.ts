import { once, setMaxListeners } from 'node:events';
import { setTimeout as pause } from 'node:timers/promises';
import { type WorkflowExecutionDescription, WorkflowFailedError } from '@temporalio/client';
import { type DeliveryState, isFinal, isSettled, KINDS, type Kind } from '../core/delivery';
import { hasCode, notFound } from '../core/errors';
import { ID_PATTERN } from '../core/ids';
import { PERMANENTLY_FAILED, STATUS_QUERY, WORKFLOW_TYPES } from '../core/temporal-names';
import { SECOND } from '../core/time';
import type { Runs } from './runs';
import { applicationFailureOf, callTemporal, callWorker, firstValueIn, reportedError } from './temporal-call';

/** A first attempt holds its workflow task, and with it a query, for up to 8 s. */
const QUERY_TIMEOUT_MS = 20 * SECOND;
/** Temporal answers a long poll within 20 s. */
const LONG_POLL_TIMEOUT_MS = 30 * SECOND;
const QUICK_SUCCESS_MS = 100;
/** `HISTORY_EVENT_FILTER_TYPE_CLOSE_EVENT` in Temporal's API. */
const CLOSE_EVENT_ONLY = 2;
const MAX_TIMER_MS = 2 ** 31 - 1;

export function kindOf(run: WorkflowExecutionDescription): Kind | undefined {
  return KINDS.find((kind) => WORKFLOW_TYPES[kind] === run.type);
}

export function describeRun(runs: Runs, id: string): Promise<WorkflowExecutionDescription | undefined> {
  if (typeof id !== 'string' || !ID_PATTERN.test(id)) throw notFound('delivery', String(id));
  return runs.describe(id);
}

/** A delivery's state: from its open run, from how that closed, or else from the log by way of a worker. */
export async function readState(
  runs: Runs,
  id: string,
  run?: WorkflowExecutionDescription,
  queryTimeoutMs = QUERY_TIMEOUT_MS,
): Promise<DeliveryState> {
  if (run && !kindOf(run)) throw notFound('delivery', id);
  const { temporal } = runs;
  const handle = temporal.workflow.getHandle(id, run?.runId);
  let runFailure: unknown;
  try {
    if (run?.status.name === 'RUNNING') {
      const state = await callWorker(temporal, () => handle.query<DeliveryState>(STATUS_QUERY), queryTimeoutMs);
      if (!isFinal(state)) return state;
    }
    // A final state counts once the run has closed, so that a retry that follows it cannot be taken for an early one.
    if (run) return await callTemporal(temporal, () => handle.result(), QUERY_TIMEOUT_MS);
  } catch (error) {
    if (!(error instanceof WorkflowFailedError)) throw error;
    const failure = applicationFailureOf(error);
    if (failure?.type === PERMANENTLY_FAILED) return failure.details?.[0] as DeliveryState;
    runFailure = error;
  }
  const stored = await runs.lookUp<DeliveryState | null>('deliveryLookup', id);
  if (stored) return stored;
  throw reportedError(runFailure) ?? notFound('delivery', id);
}

export async function currentState(runs: Runs, id: string, queryTimeoutMs?: number): Promise<DeliveryState> {
  return readState(runs, id, await describeRun(runs, id), queryTimeoutMs);
}

/** Waits until the delivery has settled. Returns undefined at `deadline`, or once `signal` has aborted. */
export async function awaitSettled(
  runs: Runs,
  id: string,
  deadline: number,
  signal?: AbortSignal,
): Promise<DeliveryState | undefined> {
  const done = new AbortController();
  // The Temporal client adds a listener for each call.
  setMaxListeners(0, done.signal);
  const giveUp = () => done.abort();
  const waitMs = Math.max(0, deadline - Date.now());
  const timer = waitMs <= MAX_TIMER_MS ? setTimeout(giveUp, waitMs) : undefined;
  signal?.addEventListener('abort', giveUp);
  try {
    return await Promise.race([
      once(done.signal, 'abort').then(() => undefined),
      runs.temporal.withAbortSignal(done.signal, () => followHistory(runs, id, done.signal)),
    ]);
  } finally {
    clearTimeout(timer);
    signal?.removeEventListener('abort', giveUp);
  }
}

/**
 * A permanently failed run stays open, so its result never comes; it writes a memo, which shows in its history. Every
 * event there costs a call, so a quick success, the usual case, gets a moment in which only the close is watched.
 */
async function followHistory(runs: Runs, id: string, signal: AbortSignal): Promise<DeliveryState | undefined> {
  const { temporal } = runs;
  const request = { namespace: temporal.options.namespace, execution: { workflowId: id }, waitNewEvent: true };
  async function poll(which: { nextPageToken?: Uint8Array; historyEventFilterType?: number }) {
    const call = () => temporal.workflowService.getWorkflowExecutionHistory({ ...request, ...which });
    const { history, nextPageToken } = await callTemporal(temporal, call, LONG_POLL_TIMEOUT_MS);
    const payloads = history?.events?.at(-1)?.workflowExecutionCompletedEventAttributes?.result?.payloads;
    return {
      result: payloads ? ((await firstValueIn(temporal, payloads)) as DeliveryState) : undefined,
      hasMemo: history?.events?.some((event) => event.workflowPropertiesModifiedEventAttributes),
      nextPageToken: nextPageToken?.length ? nextPageToken : undefined,
    };
  }

  const quick = await Promise.race([poll({ historyEventFilterType: CLOSE_EVENT_ONLY }), pause(QUICK_SUCCESS_MS)]);
  if (quick?.result) return quick.result;
  let nextPageToken: Uint8Array | undefined;
  while (!signal.aborted) {
    const page = await poll({ nextPageToken });
    nextPageToken = page.nextPageToken;
    const state = page.result ?? (page.hasMemo || !nextPageToken ? await stateIfKnown(runs, id) : undefined);
    if (state && isSettled(state)) return state;
  }
  return undefined;
}

/** The state, unless the run is open and no worker is there to tell it. */
export async function stateIfKnown(runs: Runs, id: string): Promise<DeliveryState | undefined> {
  const run = await describeRun(runs, id);
  try {
    return await readState(runs, id, run);
  } catch (error) {
    if (hasCode(error, 'worker_unavailable') && run?.status.name === 'RUNNING') return undefined;
    throw error;
  }
}
