import { setTimeout } from 'node:timers/promises';
import { Client } from '@temporalio/client';
import {
  type DataConverter,
  type NativeConnection,
  type WorkerOptions as TemporalWorkerOptions,
  Worker,
} from '@temporalio/worker';
import type { Registry } from 'prom-client';
import { createActivities } from '../../activities';
import { reviewHealth } from '../../activities/alerts/endpoint-health';
import { AttemptSupervisor } from '../../activities/attempt/attempt-supervisor';
import { KeptOutcomes } from '../../activities/attempt/kept-outcomes';
import { BatchRoom } from '../../activities/batch/batch-room';
import type { ActivityDeps } from '../../activities/deps';
import { BUSY } from '../../activities/load';
import { Admin, type AdminOptions, createServices } from '../admin/admin';
import { PostriderClient } from '../client/client';
import { Intake } from '../client/intake';
import { HEARTBEAT_TIMEOUT_MS, heartbeatIntervalMs } from '../core/attempt-protocol';
import { ACTORS } from '../core/audit';
import { hasCode, messageOf, PostriderError } from '../core/errors';
import { batchQueue, overflowQueue } from '../core/temporal-names';
import { DAY, MINUTE, SECOND } from '../core/time';
import { AccessTokens } from '../http/access-tokens';
import { AddressGuard, type Resolver } from '../http/address-guard';
import { Sender } from '../http/sender';
import { Slots } from '../http/slots';
import { workflowSource } from './bundle';
import { type Capacity, capacityOf } from './capacity';
import { createMetrics } from './metrics';
import { ensureMaintenanceSchedule, ensureSearchAttributes } from './namespace-setup';
import { RationedSlots } from './rationed-slots';
import { assertSupportedSdk } from './sdk-version';

/** Beside the attempts: steps that wait for the database, pages of jobs, and callers' activities. */
const OTHER_ACTIVITIES = 200;
/**
 * An attempt that times out sets off several workflow tasks, and thousands would crowd out healthy deliveries. Each
 * answer allows another, so receivers that are merely slow, or are back, get full speed.
 */
const OVERFLOW_RATION = { least: 0, busyAt: BUSY, gapMs: { busy: 333, idle: 25 } };
/** A few batches keep a process busy. It takes more only while those are waiting for their receivers. */
const BATCH_RATION = { least: 3, most: 64, busyAt: 0.7, gapMs: { busy: 2 * SECOND, idle: 100 } };
const ROUTINE_MS = 3 * SECOND;
export const DEFAULT_SHUTDOWN_GRACE_MS = 30 * SECOND;

export interface WorkerOptions
  extends Omit<AdminOptions, 'client'>,
    Pick<TemporalWorkerOptions, 'interceptors' | 'sinks'> {
  connection: NativeConnection;
  /** Default: `default`. */
  namespace?: string;
  /** Signs deliveries to a bare `url`. */
  signingSecret: string;
  dataConverter?: DataConverter;
  /** Networks, as CIDRs, that may be dialled although they are not public. Default: none. */
  allowNetworks?: readonly string[];
  /** The same for URLs that an account's token set, which `allowNetworks` never covers. Default: none. */
  merchantAllowNetworks?: readonly string[];
  /** An HTTP proxy for every request. */
  proxyUrl?: string;
  /** Default: the system's. */
  resolver?: Resolver;
  /** How long the log keeps a delivery after its last change. Default: 90 days. */
  retentionMs?: number;
  /** An endpoint is failing once it has had nothing but failures for this long. Default: 15 minutes. */
  failingAfterMs?: number;
  /** How long requests in flight may go on after `shutdown()`. Default: 30 s. */
  shutdownGraceMs?: number;
}

export interface PostriderWorker {
  /** An SDK client whose deliveries start on this worker, without a trip through the task queue. */
  client: PostriderClient;
  admin: Admin;
  /** Prometheus metrics. */
  metrics: Registry;
  /** Works until `shutdown()`. The connection and the store stay open. */
  run(): Promise<void>;
  /** Takes no more work, and lets requests in flight finish. `run()` resolves when they have. */
  shutdown(): void;
  isRunning(): boolean;
  /** Why it cannot do its job just now, if it cannot. */
  problem(): PostriderError | undefined;
  capacity: Capacity;
}

export async function createWorker(options: WorkerOptions): Promise<PostriderWorker> {
  const { connection, namespace, dataConverter, store, signingSecret, proxyUrl, interceptors, sinks } = options;
  assertSupportedSdk();
  if (!signingSecret)
    throw new PostriderError('invalid_settings', 'signingSecret: required. It signs deliveries to a bare url.');
  const capacity = capacityOf();
  const { cachedWorkflows, lanes } = capacity;
  const overflowSlots = new RationedSlots({ ...OVERFLOW_RATION, most: lanes.overflow });
  const slots = new Slots(lanes, () => overflowSlots.allowAnother());
  const services = createServices(
    { ...options, client: new Client({ connection, namespace, dataConverter, interceptors: interceptors?.client }) },
    new Intake((destination) => slots.responsiveness.isQuick(destination)),
  );
  const { taskQueue } = services.runs;
  const guard = new AddressGuard(options.allowNetworks, options.resolver);
  const merchantGuard = new AddressGuard(options.merchantAllowNetworks, options.resolver, true);
  const sender = new Sender(
    { guard, merchantGuard, proxy: proxyUrl === undefined ? undefined : new URL(proxyUrl) },
    capacity.outgoingSockets,
  );
  const outcomes = new KeptOutcomes();
  const supervisor = new AttemptSupervisor();
  const { registry, observeAttempt } = createMetrics(store);
  const [searchable] = await Promise.all([
    ensureSearchAttributes(services, connection),
    ensureMaintenanceSchedule(services),
  ]);

  const deps: ActivityDeps = {
    ...services,
    actor: ACTORS.postrider,
    sender,
    accessTokens: new AccessTokens(sender, slots.responsiveness),
    slots,
    outcomes,
    batchRoom: new BatchRoom(services, lanes.batch),
    supervisor,
    signingSecret,
    searchable,
    retentionMs: options.retentionMs ?? 90 * DAY,
    failingAfterMs: options.failingAfterMs ?? 15 * MINUTE,
    observeAttempt,
  };
  const shared = {
    connection,
    namespace,
    dataConverter,
    activities: createActivities(deps),
    interceptors,
    shutdownGraceTime: options.shutdownGraceMs ?? DEFAULT_SHUTDOWN_GRACE_MS,
  };
  const workers = await Promise.all([
    Worker.create({
      ...shared,
      ...workflowSource(options),
      sinks,
      taskQueue,
      maxCachedWorkflows: cachedWorkflows,
      maxConcurrentWorkflowTaskExecutions: cachedWorkflows,
      maxConcurrentLocalActivityExecutions: cachedWorkflows,
      maxConcurrentActivityTaskExecutions: lanes.main + OTHER_ACTIVITIES,
      maxHeartbeatThrottleInterval: heartbeatIntervalMs(HEARTBEAT_TIMEOUT_MS.main),
      // After a crash, this is how long a run's next task waits for the worker that is gone.
      stickyQueueScheduleToStartTimeout: 5 * SECOND,
    }),
    Worker.create({
      ...shared,
      taskQueue: overflowQueue(taskQueue),
      tuner: overflowSlots.tuner(),
      maxHeartbeatThrottleInterval: heartbeatIntervalMs(HEARTBEAT_TIMEOUT_MS.overflow),
    }),
    Worker.create({
      ...shared,
      taskQueue: batchQueue(taskQueue),
      tuner: new RationedSlots(BATCH_RATION).tuner(),
      maxConcurrentActivityTaskPolls: 2,
      maxHeartbeatThrottleInterval: heartbeatIntervalMs(HEARTBEAT_TIMEOUT_MS.main),
    }),
  ]);

  const shutdown = (): void => {
    for (const worker of workers) if (worker.getState() === 'RUNNING') worker.shutdown();
    supervisor.drain(shared.shutdownGraceTime);
  };
  const isRunning = (): boolean => workers.every((worker) => worker.getState() === 'RUNNING');
  return {
    client: new PostriderClient(services.runs),
    admin: new Admin(services),
    metrics: registry,
    capacity,
    shutdown,
    isRunning,
    problem() {
      if (!isRunning()) return new PostriderError('worker_unavailable', 'The worker is starting or stopping.');
      const stalled = 'The worker has taken up none of the deliveries that it was handed for 10 s. See its log.';
      return (
        outcomes.problem() ??
        (services.runs.intake?.isStalled() ? new PostriderError('worker_unavailable', stalled) : undefined)
      );
    },
    async run() {
      let outdated: unknown;
      const stopRoutine = every(ROUTINE_MS, async () => {
        try {
          await store.assertUsable();
          await reviewHealth(deps);
        } catch (error) {
          if (!hasCode(error, 'invalid_settings'))
            return services.logger.warn({ error: messageOf(error) }, "endpoints' health not reviewed");
          // A newer release's workflows may say things that this one would misread, and without a key it cannot sign.
          outdated = error;
          shutdown();
        }
      });
      // Any one alone would take deliveries that it cannot finish.
      const ends = await Promise.allSettled(workers.map((worker) => worker.run().finally(shutdown)));
      await stopRoutine();
      await Promise.all([sender.close(), outcomes.close()]);
      for (const end of ends) if (end.status === 'rejected') throw end.reason;
      if (outdated) throw outdated;
    },
  };
}

/** Repeats `work` with this pause in between. The function returned ends that, and waits for the work. */
function every(pauseMs: number, work: () => Promise<void>): () => Promise<void> {
  const stop = new AbortController();
  const loop = (async () => {
    while (await setTimeout(pauseMs, true, { signal: stop.signal }).catch(() => false)) await work();
  })();
  return () => {
    stop.abort();
    return loop;
  };
}
