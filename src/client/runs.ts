import {
  type Client,
  WorkflowExecutionAlreadyStartedError,
  type WorkflowExecutionDescription,
  WorkflowNotFoundError,
} from '@temporalio/client';
import type { DeliveryInput } from '../core/attempt-protocol';
import type { DeliveryState, Kind } from '../core/delivery';
import { idempotencyConflict, isOutage, PostriderError } from '../core/errors';
import { deliveryId, eventId, randomId, sha256 } from '../core/ids';
import type { DeliveryRequest, EventRequest, Published } from '../core/request';
import { codeSpan, summarize } from '../core/summary';
import { SIGNALS, WORKFLOW_TYPES } from '../core/temporal-names';
import { MINUTE, SECOND } from '../core/time';
import type { RetryCondition } from '../core/transitions';
import type { Intake } from './intake';
import { callTemporal, callWorker, unless } from './temporal-call';

const LOOKUP_TIMEOUT_MS = 15 * SECOND;
const FAN_OUT_TIMEOUT_MS = 3 * MINUTE;

type Addressed = Pick<DeliveryState, 'id' | 'kind'> & Partial<DeliveryState>;

/** Starts and signals Postrider's workflows. Requests have been checked before they come here. */
export class Runs {
  constructor(
    readonly temporal: Client,
    readonly taskQueue: string,
    /** With one, a new run's first task goes straight to the worker that shares this client's connection. */
    readonly intake?: Intake,
  ) {}

  async start(kind: Kind, request: DeliveryRequest, id = deliveryId(kind, request)): Promise<string> {
    const start = () => this.startOnce(WORKFLOW_TYPES[kind], id, request, request.body, summarize(kind, request));
    await (this.intake?.pace(id, start) ?? start());
    return id;
  }

  /** Starts an event's fan-out, and does not wait for it. */
  async startEvent(event: EventRequest): Promise<string> {
    const id = eventId(event);
    const summary = `Event ${codeSpan(event.eventType, 40)} for ${codeSpan(event.account, 40)}`;
    await this.startOnce('eventFanOut', id, event, `${event.eventType}\0${event.body}`, summary);
    return id;
  }

  async publish(event: EventRequest): Promise<Published> {
    const handle = this.temporal.workflow.getHandle(await this.startEvent(event));
    try {
      return await callWorker(this.temporal, () => handle.result(), FAN_OUT_TIMEOUT_MS);
    } catch (error) {
      if (!isOutage(error)) throw error;
      const message = `The event is stored as ${handle.workflowId} and will be sent, but its deliveries could not be listed in time. Check that Temporal and a worker are running. Repeat the call only if it had an idempotencyKey.`;
      throw new PostriderError(error.code, message, { cause: error });
    }
  }

  retry(delivery: Addressed, condition: RetryCondition): Promise<void> {
    return this.signalOrReopen(delivery, { redrive: true }, SIGNALS.retry, [condition]);
  }

  cancel(delivery: Addressed): Promise<void> {
    return this.signalOrReopen(delivery, { resume: true }, SIGNALS.cancel, []);
  }

  /** Signals a workflow if it is open. */
  async signal(id: string, name: string, ...args: unknown[]): Promise<void> {
    const handle = this.temporal.workflow.getHandle(id);
    await unless(
      WorkflowNotFoundError,
      callTemporal(this.temporal, () => handle.signal(name, ...args)),
    );
  }

  async signalWithStart(type: string, workflowId: string, input: unknown, signal: string, options = {}): Promise<void> {
    const start = { workflowId, taskQueue: this.taskQueue, args: [input], signal, ...options };
    await callTemporal(this.temporal, () => this.temporal.workflow.signalWithStart(type, start));
  }

  /** Starts a workflow under a new id. */
  async launch(
    type: string,
    idPrefix: string,
    input: unknown,
    options: { staticSummary?: string } = {},
  ): Promise<string> {
    const workflowId = randomId(idPrefix);
    const start = {
      workflowId,
      taskQueue: this.taskQueue,
      args: [input],
      requestEagerStart: Boolean(this.intake),
      ...options,
    };
    await callTemporal(this.temporal, () => this.temporal.workflow.start(type, start));
    return workflowId;
  }

  /** Asks a worker what only it knows, through a short workflow. */
  async lookUp<T>(type: 'deliveryLookup' | 'policyLookup', input: unknown): Promise<T> {
    const handle = this.temporal.workflow.getHandle(await this.launch(type, 'lookup', input));
    return callWorker(this.temporal, () => handle.result(), LOOKUP_TIMEOUT_MS);
  }

  /** The latest run under an id, if Temporal still has one. */
  describe(id: string): Promise<WorkflowExecutionDescription | undefined> {
    const handle = this.temporal.workflow.getHandle(id);
    return unless(
      WorkflowNotFoundError,
      callTemporal(this.temporal, () => handle.describe()),
    );
  }

  async isOpen(id: string): Promise<boolean> {
    return (await this.describe(id))?.status.name === 'RUNNING';
  }

  private signalOrReopen(
    delivery: Addressed,
    input: DeliveryInput,
    signal: string,
    signalArgs: unknown[],
  ): Promise<void> {
    const staticSummary = delivery.url || delivery.endpointId ? summarize(delivery.kind, delivery) : undefined;
    return this.signalWithStart(WORKFLOW_TYPES[delivery.kind], delivery.id, input, signal, {
      signalArgs,
      staticSummary,
    });
  }

  /** A repeat with the same content starts nothing; one with other content is a conflict. Returns whether it was eager. */
  private async startOnce(
    type: string,
    id: string,
    request: DeliveryRequest,
    content: string,
    staticSummary: string,
  ): Promise<boolean> {
    const contentSha256 = request.idempotencyKey === undefined ? undefined : sha256(content);
    const start = () =>
      this.temporal.workflow.start(type, {
        workflowId: id,
        taskQueue: this.taskQueue,
        args: [request],
        staticSummary,
        memo: contentSha256 ? { contentSha256 } : undefined,
        workflowIdReusePolicy: 'REJECT_DUPLICATE',
        workflowIdConflictPolicy: 'FAIL',
        requestEagerStart: Boolean(this.intake),
      });
    const started = await unless(WorkflowExecutionAlreadyStartedError, callTemporal(this.temporal, start));
    if (started) return started.eagerlyStarted;
    const earlier = (await this.describe(id))?.memo?.contentSha256;
    if (earlier !== undefined && earlier !== contentSha256) throw idempotencyConflict(id);
    return false;
  }
}
