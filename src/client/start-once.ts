// Starts that a caller can repeat: the same key and content start nothing new, and other content is a conflict.
import { WorkflowExecutionAlreadyStartedError, type WorkflowIdReusePolicy } from '@temporalio/client';
import type { Kind } from '../core/delivery';
import { idempotencyConflict, isOutage, PostriderError } from '../core/errors';
import { eventId, sha256 } from '../core/ids';
import type { DeliveryRequest, EventRequest, Published } from '../core/request';
import { codeSpan, summarize } from '../core/summary';
import { WORKFLOW_TYPES } from '../core/temporal-names';
import { MINUTE } from '../core/time';
import { awaitPlace } from './await-place';
import type { Claimant } from './intake';
import { claimantOf, priorityOf } from './priority';
import { refusalOf } from './run-state';
import type { Runs } from './runs';
import { callTemporal, callWorker, unless } from './temporal-call';

const FAN_OUT_TIMEOUT_MS = 3 * MINUTE;

interface Start {
  type: string;
  id: string;
  request: DeliveryRequest;
  /** What a repeat must have in common with the first call. */
  content: string;
  summary: string;
  claimant: Claimant;
}

/**
 * Returns the id of the run that has the request; with an ordering key, only once it has its place in the log.
 * `account` is its endpoint's, where that is known.
 */
export async function startDelivery(
  runs: Runs,
  kind: Kind,
  request: DeliveryRequest,
  id: string,
  account: string | null = request.account ?? null,
): Promise<string> {
  const claimant = claimantOf(kind, { ...request, account });
  const summary = summarize(kind, request);
  const { runId, admission } = await startInTurn(runs, {
    type: WORKFLOW_TYPES[kind],
    id,
    request,
    content: request.body,
    summary,
    claimant,
  });
  if (request.orderingKey !== undefined && !(await admission)) await awaitPlace(runs, id);
  return runId;
}

/** Starts an event's fan-out, and does not wait for it. */
export async function startEvent(runs: Runs, event: EventRequest): Promise<string> {
  const id = eventId(event);
  const summary = `Event ${codeSpan(event.eventType, 40)} for ${codeSpan(event.account, 40)}`;
  await startInTurn(runs, {
    claimant: claimantOf('webhook', event),
    type: 'eventFanOut',
    id,
    request: event,
    content: `${event.eventType}\0${event.body}`,
    summary,
  });
  return id;
}

export async function publishThroughWorker(runs: Runs, event: EventRequest): Promise<Published> {
  const handle = runs.temporal.workflow.getHandle(await startEvent(runs, event));
  try {
    const { deliveries } = await callWorker(runs.temporal, () => handle.result(), FAN_OUT_TIMEOUT_MS);
    return { id: handle.workflowId, deliveries };
  } catch (error) {
    if (!isOutage(error)) throw error;
    const message = `The event is stored as ${handle.workflowId} and will be sent, but its deliveries could not be listed in time. Check that Temporal and a worker are running. Repeat the call only if it had an idempotencyKey.`;
    throw new PostriderError(error.code, message, { cause: error });
  }
}

function startInTurn(runs: Runs, start: Start): Promise<{ runId: string; admission?: Promise<boolean> }> {
  return runs.intake?.pace(start.id, start.claimant, () => startOnce(runs, start)) ?? startOnce(runs, start);
}

async function startOnce(
  runs: Runs,
  start: Start,
  workflowIdReusePolicy: WorkflowIdReusePolicy = 'REJECT_DUPLICATE',
): Promise<{ runId: string; isEager?: boolean }> {
  const { type, id, request, content, summary } = start;
  const contentSha256 = request.idempotencyKey === undefined ? undefined : sha256(content);
  const call = () =>
    runs.temporal.workflow.start(type, {
      workflowId: id,
      taskQueue: runs.taskQueue,
      args: [request],
      staticSummary: summary,
      priority: priorityOf(start.claimant),
      memo: contentSha256 ? { contentSha256 } : undefined,
      workflowIdReusePolicy,
      workflowIdConflictPolicy: 'FAIL',
      requestEagerStart: Boolean(runs.intake),
    });
  const started = await unless(WorkflowExecutionAlreadyStartedError, callTemporal(runs.temporal, call));
  if (started) return { runId: started.firstExecutionRunId, isEager: started.eagerlyStarted };

  const earlier = await runs.describe(id);
  // A run whose input was refused never had the key, and must not keep it from its owner.
  if (!earlier || (await refusalOf(runs, earlier))) return startOnce(runs, start, 'ALLOW_DUPLICATE_FAILED_ONLY');
  const remembered = earlier.memo?.contentSha256;
  // A re-drive takes its content from the log, so only the log can compare it.
  if (contentSha256 && remembered === undefined) await runs.lookUp('deliveryLookup', id, contentSha256);
  else if (remembered !== contentSha256) throw idempotencyConflict(id);
  return { runId: earlier.runId };
}
