import { setImmediate } from 'node:timers/promises';
import { isOpen } from '../client/runs';
import { forbidden } from '../core/access';
import type { Endpoint } from '../core/endpoint';
import { hasCode, PostriderError } from '../core/errors';
import { type ReplayRequest, replaySchema } from '../core/event';
import { type BulkRetryRequest, bulkRetrySchema, deliveryFilterSchema } from '../core/filter';
import { randomId } from '../core/ids';
import type { JobInput, JobReport, ReplayFilter, StartedJob } from '../core/job';
import type { Page, PageQuery } from '../core/page';
import { codeSpan } from '../core/summary';
import { SIGNALS } from '../core/temporal-names';
import { MINUTE, SECOND, toIso } from '../core/time';
import { validate } from '../core/validate';
import { missedEvents } from '../sending/replay';
import type { Services } from '../sending/services';
import type { HistoryFilter } from '../store/delivery-history';
import type { JobEntry } from '../store/jobs';
import { audited } from './audited';
import { readJob } from './job-report';

const DEFAULT_RATE_PER_SECOND = 50;
/** One account's jobs must leave most of a worker to the others. */
const TOKEN_LIMITS = { jobs: 2, ratePerSecond: 10 };
const COUNTED_AT_ONCE = 200;

/** Bulk retries and replays. Each is a workflow, so it survives whoever started it. */
export class JobOperations {
  constructor(private readonly services: Services) {}

  async retryMatching(request: BulkRetryRequest, { byToken = false } = {}): Promise<StartedJob> {
    const { dryRun, ratePerSecond, ...given } = validate(bulkRetrySchema, request);
    if (Object.values(given).every((value) => value === undefined)) {
      const filters = Object.keys(deliveryFilterSchema.shape).join(', ');
      throw new PostriderError('invalid_request', `A bulk retry needs at least one filter: ${filters}.`);
    }
    return this.retryAll(given, { byToken, dryRun, ratePerSecond });
  }

  /** Retries the webhooks that have failed since the outage began in which an endpoint was deactivated. */
  async recover(endpoint: Endpoint, { byToken = false, dryRun = false } = {}): Promise<StartedJob> {
    const { id: endpointId, account, missedSince } = endpoint;
    if (!dryRun) assertActive(endpoint);
    if (missedSince === null) return { jobId: null, matched: 0 };
    const started = await this.retryAll(
      { endpointId, account, updatedSince: Date.parse(missedSince) },
      { byToken, dryRun },
    );
    if (!dryRun) await this.services.store.health.noteRecoveryBegun(endpointId);
    return started;
  }

  /** Sends an endpoint the events that it subscribes to and was no recipient of. */
  async replay(endpoint: Endpoint, request: ReplayRequest, { byToken = false } = {}): Promise<StartedJob> {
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
    assertActive(endpoint);
    const entry = { id: randomId('job'), type: 'eventReplay', account, scope: JSON.stringify({ endpointId }) };
    await this.launch(
      entry,
      { filter, ratePerSecond: usualRate(byToken), matched, retried: 0 },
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
  read(id: string, account?: string): Promise<JobReport> {
    return readJob(this.services, id, account);
  }

  /** What has begun goes on. A token stops a replay only if it may `manage`, and a token began it. */
  async stop(id: string, account?: string, mayManage = false): Promise<JobReport> {
    const { type, status, account: owner } = await this.read(id, account);
    if (type === 'erasure')
      throw new PostriderError('invalid_state', 'An erasure cannot be stopped. Wait for it to finish.');
    if (
      account !== undefined &&
      type === 'eventReplay' &&
      !(mayManage && (await this.services.store.jobs.find(id))?.byToken)
    )
      throw forbidden();
    if (status === 'running') await audited(this.services, (_, note) => note('job.stop', id, owner));
    await this.services.runs.signal(id, SIGNALS.stop);
    return this.read(id, account);
  }

  private async retryAll(
    given: HistoryFilter,
    {
      byToken,
      dryRun,
      ratePerSecond = usualRate(byToken),
    }: { byToken: boolean; dryRun?: boolean; ratePerSecond?: number },
  ): Promise<StartedJob> {
    const filter: HistoryFilter = {
      ...given,
      kind: given.kind ?? 'webhook',
      status: given.status ?? ['failed', 'permanently_failed'],
      until: notLaterThanNow(given.until),
    };
    const matched = await this.services.store.history.count(filter);
    if (dryRun) return { jobId: null, matched };
    const entry = {
      id: randomId('job'),
      type: 'bulkRetry',
      account: filter.account ?? null,
      scope: JSON.stringify(filter),
    };
    await this.launch(entry, { filter, ratePerSecond, matched, retried: 0 }, `Retry ${matched} deliveries`, byToken);
    return { jobId: entry.id, matched };
  }

  private async launch(
    entry: JobEntry,
    input: JobInput<unknown>,
    staticSummary: string,
    byToken: boolean,
  ): Promise<void> {
    const { runs, actor } = this.services;
    if (byToken && entry.account !== null) await this.noteEnded(entry.account);
    await audited(this.services, async ({ jobs }, note) => {
      if (await jobs.add(entry, byToken ? TOKEN_LIMITS.jobs : undefined))
        return note(entry.type === 'bulkRetry' ? 'job.bulk_retry' : 'job.replay', entry.id, entry.account);
      const message = `An account may run ${TOKEN_LIMITS.jobs} jobs at once. Wait for one to end, or stop it.`;
      throw new PostriderError('rate_limited', message, { retryAfterMs: 10 * SECOND });
    });
    await runs.launch(entry.type, entry.id, [{ ...input, yields: byToken, by: actor, askedAt: toIso(Date.now()) }], {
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

function usualRate(byToken: boolean): number {
  return byToken ? TOKEN_LIMITS.ratePerSecond : DEFAULT_RATE_PER_SECOND;
}

function assertActive({ id, active }: Endpoint): void {
  if (!active)
    throw new PostriderError('invalid_state', `Endpoint ${id} is inactive. Activate it, and then repeat this.`);
}

/** Without an end, a job would chase what arrives while it runs. */
function notLaterThanNow(until: string | undefined): string {
  return toIso(Math.min(Date.now() + 1, until ? Date.parse(until) : Number.POSITIVE_INFINITY));
}
