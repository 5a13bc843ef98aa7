import {
  type Client,
  WorkflowExecutionAlreadyStartedError,
  type WorkflowExecutionDescription,
  type WorkflowExecutionInfo,
  WorkflowNotFoundError,
  type WorkflowOptions,
} from '@temporalio/client';
import type { DeliveryInput } from '../core/attempt-protocol';
import type { DeliveryState } from '../core/delivery';
import { randomId } from '../core/ids';
import { summarize } from '../core/summary';
import { SIGNALS, WORKFLOW_TYPES } from '../core/temporal-names';
import { MINUTE, SECOND } from '../core/time';
import type { RetryCondition } from '../core/transitions';
import type { Intake } from './intake';
import { claimantOf, priorityOf } from './priority';
import { callTemporal, callWorker, unless } from './temporal-call';

const LOOKUP_TIMEOUT_MS = 15 * SECOND;

type Addressed = Pick<DeliveryState, 'id' | 'kind'> & Partial<DeliveryState>;

/** A run, as Temporal lists or describes it. */
export type RunInfo = WorkflowExecutionInfo | WorkflowExecutionDescription;

/** In Temporal's API. An older SDK has no name for the second. */
const STATUS_CODES = { running: 1, paused: 8 };

export function isOpen<T extends RunInfo>(run: T | undefined): run is T & { status: { name: 'RUNNING' | 'PAUSED' } } {
  return run?.status.code === STATUS_CODES.running || isPaused(run);
}

/** Open, but it answers no query and takes no step until someone unpauses it. */
export function isPaused(run: RunInfo | undefined): boolean {
  return run?.status.code === STATUS_CODES.paused;
}

/** Starts, signals and describes Postrider's workflows. */
export class Runs {
  constructor(
    readonly temporal: Client,
    readonly taskQueue: string,
    /** With one, a new run's first task goes straight to the worker that shares this client's connection. */
    readonly intake?: Intake,
  ) {}

  retry(delivery: Addressed, condition: RetryCondition, by: string | undefined): Promise<void> {
    return this.signalOrReopen(delivery, { redrive: true }, SIGNALS.retry, [{ ...condition, by }]);
  }

  cancel(delivery: Addressed, by: string): Promise<void> {
    return this.resume(delivery, SIGNALS.cancel, { by });
  }

  /** Signals a delivery's run, or a new one that takes it from the log. */
  resume(delivery: Addressed, signal: string, ...args: unknown[]): Promise<void> {
    return this.signalOrReopen(delivery, { resume: true }, signal, args);
  }

  /** Starts a run that takes a batch's delivery from the log, unless one is open. */
  async takeOver(delivery: DeliveryState): Promise<void> {
    const { temporal, taskQueue, intake } = this;
    const claimant = claimantOf('webhook', delivery);
    const options = {
      ...{ workflowId: delivery.id, taskQueue, args: [{ resume: true }], requestEagerStart: Boolean(intake) },
      ...{ staticSummary: summarize('webhook', delivery), priority: priorityOf(claimant) },
    };
    const start = async () => {
      const call = callTemporal(temporal, () => temporal.workflow.start(WORKFLOW_TYPES.webhook, options));
      return { isEager: (await unless(WorkflowExecutionAlreadyStartedError, call))?.eagerlyStarted };
    };
    // With no destination of its own, it waits among the unproven, behind single sends.
    await (intake?.pace(delivery.id, { ...claimant, destination: '' }, start) ?? start());
  }

  /** Signals a workflow, and returns false if it is not open. */
  async signal(id: string, name: string, ...args: unknown[]): Promise<boolean> {
    const handle = this.temporal.workflow.getHandle(id);
    const signalled = callTemporal(this.temporal, () => handle.signal(name, ...args)).then(() => true);
    return (await unless(WorkflowNotFoundError, signalled)) ?? false;
  }

  async signalWithStart(type: string, workflowId: string, input: unknown, signal: string, options = {}): Promise<void> {
    const start = { workflowId, taskQueue: this.taskQueue, args: [input], signal, ...options };
    await callTemporal(this.temporal, () => this.temporal.workflow.signalWithStart(type, start));
  }

  /** Starts a workflow under an id that is new. */
  async launch(
    type: string,
    workflowId: string,
    args: unknown[],
    options: Pick<WorkflowOptions, 'staticSummary' | 'priority'> = {},
  ): Promise<string> {
    const start = {
      workflowId,
      taskQueue: this.taskQueue,
      args,
      requestEagerStart: Boolean(this.intake),
      ...options,
    };
    await callTemporal(this.temporal, () => this.temporal.workflow.start(type, start));
    return workflowId;
  }

  /** Asks a worker what only it knows, through a short workflow. */
  async lookUp<T>(type: 'deliveryLookup' | 'policyLookup', ...args: unknown[]): Promise<T> {
    const handle = this.temporal.workflow.getHandle(await this.launch(type, randomId('lookup'), args));
    return callWorker(this.temporal, () => handle.result(), LOOKUP_TIMEOUT_MS);
  }

  /** A run, by default the latest under its id, if Temporal still has it. */
  describe(id: string, runId?: string): Promise<WorkflowExecutionDescription | undefined> {
    const handle = this.temporal.workflow.getHandle(id, runId);
    return unless(
      WorkflowNotFoundError,
      callTemporal(this.temporal, () => handle.describe()),
    );
  }

  /** The runs on our task queue that match a query. The listing can lag by a moment. */
  async list(query: string, limit = Number.POSITIVE_INFINITY): Promise<WorkflowExecutionInfo[]> {
    const found: WorkflowExecutionInfo[] = [];
    const collect = async () => {
      const ours = `TaskQueue = ${JSON.stringify(this.taskQueue)} AND ${query}`;
      for await (const run of this.temporal.workflow.list({ query: ours })) if (found.push(run) >= limit) break;
    };
    await callTemporal(this.temporal, collect, MINUTE);
    return found;
  }

  async isOpen(id: string): Promise<boolean> {
    return isOpen(await this.describe(id));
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
      priority: priorityOf(claimantOf(delivery.kind, delivery)),
    });
  }
}
