import { setImmediate } from 'node:timers/promises';
import { isOpen } from '../client/runs';
import { callWorker } from '../client/temporal-call';
import { forbidden } from '../core/access';
import type { Endpoint } from '../core/endpoint';
import { hasCode, notFound, PostriderError } from '../core/errors';
import { type ReplayRequest, replaySchema } from '../core/event';
import {
  type BulkRetryRequest,
  bulkRetrySchema,
  type DeliveryFilter,
  deliveryFilterSchema,
  JOB_TYPES,
  type Job,
  type JobInput,
  type JobReport,
  type Page,
  type PageQuery,
  type ReplayFilter,
} from '../core/filter';
import { ID_PATTERN, randomId } from '../core/ids';
import { codeSpan } from '../core/summary';
import { SIGNALS, STATUS_QUERY } from '../core/temporal-names';
import { MINUTE, SECOND, toIso } from '../core/time';
import { validate } from '../core/validate';
import { missedEvents } from '../sending/replay';
import type { Services } from '../sending/services';
import type { JobEntry } from '../store/jobs';

const DEFAULT_RATE_PER_SECOND = 50;
/** One account's jobs must leave most of a worker to the others. */
const TOKEN_LIMITS = { jobs: 2, ratePerSecond: 10 };
const COUNTED_AT_ONCE = 200;
const QUERY_TIMEOUT_MS = 10 * SECOND;

/** Bulk retries and replays. Each is a workflow, so it survives whoever started it. */
export class JobOperations {
  constructor(private readonly services: Services) {}

  /** `jobId` is null for a dry run. */
  async retryMatching(
    request: BulkRetryRequest,
    { byToken = false } = {},
  ): Promise<{ jobId: string | null; matched: number }> {
    const usualRate = byToken ? TOKEN_LIMITS.ratePerSecond : DEFAULT_RATE_PER_SECOND;
    const { dryRun, ratePerSecond = usualRate, ...given } = validate(bulkRetrySchema, request);
    if (Object.values(given).every((value) => value === undefined)) {
      const filters = Object.keys(deliveryFilterSchema.shape).join(', ');
      throw new PostriderError('invalid_request', `A bulk retry needs at least one filter: ${filters}.`);
    }
    const filter: DeliveryFilter = {
      ...given,
      kind: given.kind ?? 'webhook',
      status: given.status ?? ['failed', 'permanently_failed'],
      until: notLaterThanNow(given.until),
    };
    const matched = await this.services.store.history.count(filter);
    if (dryRun) return { jobId: null, matched };
    const input: JobInput<DeliveryFilter> = { filter, ratePerSecond, matched, retried: 0 };
    const entry = {
      id: randomId('job'),
      type: 'bulkRetry',
      account: filter.account ?? null,
      scope: JSON.stringify(filter),
    };
    await this.launch(entry, input, `Retry ${matched} deliveries`, byToken);
    return { jobId: entry.id, matched };
  }

  /** Sends an endpoint the events that it subscribes to and was no recipient of. `jobId` is null for a dry run. */
  async replay(
    endpoint: Endpoint,
    request: ReplayRequest,
    { byToken = false } = {},
  ): Promise<{ jobId: string | null; matched: number }> {
    const { since, until, dryRun } = validate(replaySchema, request);
    const { id: endpointId, account } = endpoint;
    const filter: ReplayFilter = { endpointId, account, since, until: notLaterThanNow(until) };
    let matched = 0;
    for (let cursor: string | null | undefined; cursor !== null; await setImmediate()) {
      const page: Page<unknown> = await missedEvents(this.services, filter, { limit: COUNTED_AT_ONCE, cursor });
      matched += page.data.length;
      cursor = page.nextCursor;
    }
    if (dryRun) return { jobId: null, matched };
    if (!endpoint.active)
      throw new PostriderError('invalid_state', `Endpoint ${endpointId} is inactive. Activate it, and then replay.`);
    const ratePerSecond = byToken ? TOKEN_LIMITS.ratePerSecond : DEFAULT_RATE_PER_SECOND;
    const entry = { id: randomId('job'), type: 'eventReplay', account, scope: JSON.stringify({ endpointId }) };
    await this.launch(
      entry,
      { filter, ratePerSecond, matched, retried: 0 },
      `Replay ${matched} events to ${codeSpan(endpointId, 120)}`,
      byToken,
    );
    return { jobId: entry.id, matched };
  }

  /** Newest first. It leaves out those that Temporal has forgotten. */
  async list(account: string | undefined, page: PageQuery): Promise<Page<JobReport>> {
    const { data, nextCursor } = await this.services.store.jobs.list(account, page);
    const readIfKnown = (id: string) =>
      this.read(id).catch((error) => (hasCode(error, 'not_found') ? [] : Promise.reject(error)));
    return { data: (await Promise.all(data.map(({ id }) => readIfKnown(id)))).flat(), nextCursor };
  }

  /** With `account`, a job that is not limited to that account is not found. */
  async read(id: string, account?: string): Promise<JobReport> {
    const { runs, store } = this.services;
    const run = ID_PATTERN.test(id) ? await runs.describe(id) : undefined;
    const type = JOB_TYPES.find((each) => each === run?.type);
    if (!run || !type) throw notFound('job', id);
    const handle = runs.temporal.workflow.getHandle(id);
    const ask = (): Promise<Job> => (run.status.name === 'COMPLETED' ? handle.result() : handle.query(STATUS_QUERY));
    const job = await callWorker(runs.temporal, ask, QUERY_TIMEOUT_MS);
    if (account !== undefined && job.account !== account) throw notFound('job', id);
    const wasKilled = !['RUNNING', 'CONTINUED_AS_NEW', 'COMPLETED'].includes(run.status.name);

    // A job of release 0.1.0 has no entry.
    const { scope, createdAt = run.startTime.getTime() } = (await store.jobs.find(id)) ?? {};
    const waiting = scope
      ? await store.history.count({ ...JSON.parse(scope), status: ['pending'], updatedSince: createdAt })
      : 0;
    const status = wasKilled ? 'stopped' : job.status;
    return {
      ...job,
      type,
      status,
      blocked: job.blocked ?? 0,
      waiting: Math.min(waiting, job.retried),
      createdAt: toIso(createdAt),
    };
  }

  /** What has begun goes on. A token stops a replay only if it may `manage`, and a token began it. */
  async stop(id: string, account?: string, mayManage = false): Promise<JobReport> {
    const { type } = await this.read(id, account);
    if (
      account !== undefined &&
      type === 'eventReplay' &&
      !(mayManage && (await this.services.store.jobs.find(id))?.byToken)
    )
      throw forbidden();
    await this.services.runs.signal(id, SIGNALS.stop);
    return this.read(id, account);
  }

  private async launch(
    entry: JobEntry,
    input: JobInput<unknown>,
    staticSummary: string,
    byToken: boolean,
  ): Promise<void> {
    const { store, runs } = this.services;
    if (byToken && entry.account !== null) await this.noteEnded(entry.account);
    if (!(await store.jobs.add(entry, byToken ? TOKEN_LIMITS.jobs : undefined))) {
      const message = `An account may run ${TOKEN_LIMITS.jobs} jobs at once. Wait for one to end, or stop it.`;
      throw new PostriderError('rate_limited', message, { retryAfterMs: 10 * SECOND });
    }
    await runs.launch(entry.type, entry.id, [{ ...input, yields: byToken, askedAt: toIso(Date.now()) }], {
      staticSummary,
    });
  }

  private async noteEnded(account: string): Promise<void> {
    const { store, runs } = this.services;
    for (const { id, createdAt } of await store.jobs.unendedByTokens(account)) {
      const run = await runs.describe(id);
      // Without a run it is about to start, or its start failed.
      if (run ? !isOpen(run) : createdAt < Date.now() - MINUTE) await store.jobs.noteEnded(id);
    }
  }
}

/** Without an end, a job would chase what arrives while it runs. */
function notLaterThanNow(until: string | undefined): string {
  return toIso(Math.min(Date.now() + 1, until ? Date.parse(until) : Number.POSITIVE_INFINITY));
}
