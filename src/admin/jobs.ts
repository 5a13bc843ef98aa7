import { callWorker } from '../client/temporal-call';
import { notFound, PostriderError } from '../core/errors';
import {
  type BulkRetryInput,
  type BulkRetryRequest,
  bulkRetrySchema,
  deliveryFilterSchema,
  type Job,
} from '../core/filter';
import { ID_PATTERN } from '../core/ids';
import { SIGNALS, STATUS_QUERY } from '../core/temporal-names';
import { SECOND, toIso } from '../core/time';
import { validate } from '../core/validate';
import type { Services } from '../sending/services';

const DEFAULT_RATE_PER_SECOND = 50;
const QUERY_TIMEOUT_MS = 10 * SECOND;

/** Bulk retries. Each is a workflow, so it survives whoever started it. */
export class JobOperations {
  constructor(private readonly services: Services) {}

  /** `jobId` is null for a dry run. */
  async retryMatching(request: BulkRetryRequest): Promise<{ jobId: string | null; matched: number }> {
    const { dryRun, ratePerSecond = DEFAULT_RATE_PER_SECOND, ...given } = validate(bulkRetrySchema, request);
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
    const staticSummary = `Retry ${matched} deliveries`;
    return { jobId: await this.services.runs.launch('bulkRetry', 'job', [input], { staticSummary }), matched };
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
}
