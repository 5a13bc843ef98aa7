import { isOpen } from '../client/runs';
import { callWorker } from '../client/temporal-call';
import { notFound, PostriderError } from '../core/errors';
import {
  type BulkRetryInput,
  type BulkRetryRequest,
  bulkRetrySchema,
  deliveryFilterSchema,
  type Job,
} from '../core/filter';
import { ID_PATTERN, randomId } from '../core/ids';
import { SIGNALS, STATUS_QUERY } from '../core/temporal-names';
import { MINUTE, SECOND, toIso } from '../core/time';
import { validate } from '../core/validate';
import type { Services } from '../sending/services';
import type { JobEntry } from '../store/jobs';

const DEFAULT_RATE_PER_SECOND = 50;
/** One account's jobs must leave most of a worker to the others. */
const TOKEN_LIMITS = { jobs: 2, ratePerSecond: 10 };
const QUERY_TIMEOUT_MS = 10 * SECOND;

/** Bulk retries. Each is a workflow, so it survives whoever started it. */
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
    const filter: BulkRetryInput['filter'] = {
      ...given,
      kind: given.kind ?? 'webhook',
      status: given.status ?? ['failed', 'permanently_failed'],
      // Without an end, a job would chase the failures that arrive while it runs.
      until: toIso(Math.min(Date.now(), given.until ? Date.parse(given.until) : Number.POSITIVE_INFINITY)),
    };
    const matched = await this.services.store.history.count(filter);
    if (dryRun) return { jobId: null, matched };
    const input: BulkRetryInput = { filter, ratePerSecond, matched, retried: 0 };
    const entry = { id: randomId('job'), type: 'bulkRetry', account: filter.account ?? null };
    await this.launch(entry, input, `Retry ${matched} deliveries`, byToken);
    return { jobId: entry.id, matched };
  }

  /** With `account`, a job that is not limited to that account is not found. */
  async read(id: string, account?: string): Promise<Job> {
    const { runs } = this.services;
    const run = ID_PATTERN.test(id) ? await runs.describe(id) : undefined;
    if (run?.type !== 'bulkRetry') throw notFound('job', id);
    const handle = runs.temporal.workflow.getHandle(id);
    const ask = (): Promise<Job> => (run.status.name === 'COMPLETED' ? handle.result() : handle.query(STATUS_QUERY));
    const job = await callWorker(runs.temporal, ask, QUERY_TIMEOUT_MS);
    if (account !== undefined && job.account !== account) throw notFound('job', id);
    const wasKilled = !['RUNNING', 'CONTINUED_AS_NEW', 'COMPLETED'].includes(run.status.name);
    return wasKilled ? { ...job, status: 'stopped' } : job;
  }

  /** Retries that have begun go on. */
  async stop(id: string, account?: string): Promise<Job> {
    await this.read(id, account);
    await this.services.runs.signal(id, SIGNALS.stop);
    return this.read(id, account);
  }

  private async launch(entry: JobEntry, input: unknown, staticSummary: string, byToken: boolean): Promise<void> {
    const { store, runs } = this.services;
    if (byToken && entry.account !== null) await this.noteEnded(entry.account);
    if (!(await store.jobs.add(entry, byToken ? TOKEN_LIMITS.jobs : undefined))) {
      const message = `An account may run ${TOKEN_LIMITS.jobs} jobs at once. Wait for one to end, or stop it.`;
      throw new PostriderError('rate_limited', message, { retryAfterMs: 10 * SECOND });
    }
    await runs.launch(entry.type, entry.id, [input], { staticSummary });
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
