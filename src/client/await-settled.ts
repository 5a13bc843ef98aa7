import { once, setMaxListeners } from 'node:events';
import { setTimeout as pause } from 'node:timers/promises';
import { type DeliveryState, isSettled, mayHideDoubt } from '../core/delivery';
import { SECOND } from '../core/time';
import { describeRun, stateIfKnown } from './run-state';
import type { Runs } from './runs';
import { callTemporal, firstValueIn } from './temporal-call';

/** Temporal answers a long poll within 20 s. */
const LONG_POLL_TIMEOUT_MS = 30 * SECOND;
const QUICK_SUCCESS_MS = 100;
const MAX_BATCH_PAUSE_MS = 4 * SECOND;
/** `HISTORY_EVENT_FILTER_TYPE_CLOSE_EVENT` in Temporal's API. */
const CLOSE_EVENT_ONLY = 2;
const MAX_TIMER_MS = 2 ** 31 - 1;

/** As `awaitSettled`, for a delivery that may have settled so long ago that it has no run. */
export async function settledState(
  runs: Runs,
  id: string,
  deadline: number,
  signal?: AbortSignal,
): Promise<DeliveryState | undefined> {
  for (let pauseMs = 50; ; pauseMs *= 2) {
    const run = await describeRun(runs, id);
    const state = await stateIfKnown(runs, id, run);
    if (state && isSettled(state)) return state;
    // With no run, it is its batch's, which as a rule is done with it soon. A long wait needs a history to follow.
    if (!run && state && pauseMs > MAX_BATCH_PAUSE_MS) await runs.takeOver(state);
    if (run || pauseMs > MAX_BATCH_PAUSE_MS) return awaitSettled(runs, id, deadline, signal);
    if (signal?.aborted || Date.now() >= deadline) return undefined;
    await pause(Math.min(pauseMs, deadline - Date.now()));
  }
}

/** Waits until the delivery has settled. Returns undefined at `deadline`, or once `signal` has aborted. */
export async function awaitSettled(
  runs: Runs,
  id: string,
  deadline: number,
  signal?: AbortSignal,
): Promise<DeliveryState | undefined> {
  if (signal?.aborted) return undefined;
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
  if (quick?.result && !mayHideDoubt(quick.result)) return quick.result;
  let nextPageToken: Uint8Array | undefined;
  while (!signal.aborted) {
    const page = await poll({ nextPageToken });
    nextPageToken = page.nextPageToken;
    if (page.result && !mayHideDoubt(page.result)) return page.result;
    const state =
      page.hasMemo || !nextPageToken ? await stateIfKnown(runs, id, await describeRun(runs, id)) : undefined;
    if (state && isSettled(state)) return state;
    // The run was cut off amid an order's request, whose outcome only the log will show.
    if (state?.sendingSince && !nextPageToken) await pause(SECOND);
  }
  return undefined;
}
