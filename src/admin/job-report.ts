import { inputOf } from '../client/past-runs';
import { isOpen, isPaused } from '../client/runs';
import { callWorker } from '../client/temporal-call';
import { notFound } from '../core/errors';
import { ID_PATTERN } from '../core/ids';
import { JOB_TYPES, type Job, type JobReport } from '../core/job';
import { STATUS_QUERY } from '../core/temporal-names';
import { SECOND, toIso } from '../core/time';
import type { Services } from '../sending/services';

const QUERY_TIMEOUT_MS = 10 * SECOND;

/** A job's progress, from its workflow and the log. */
export async function readJob({ runs, store }: Services, id: string, account?: string): Promise<JobReport> {
  const run = ID_PATTERN.test(id) ? await runs.describe(id) : undefined;
  const type = JOB_TYPES.find((each) => each === run?.type);
  if (!run || !type) throw notFound('job', id);
  const entry = await store.jobs.find(id);
  const handle = runs.temporal.workflow.getHandle(id);
  const ask = (): Promise<Job> => (run.status.name === 'COMPLETED' ? handle.result() : handle.query(STATUS_QUERY));
  // A paused run answers no query, so its input has to do.
  const asBegun = async (): Promise<Job> => {
    const { matched, retried = 0 } = (await inputOf(runs, run)) as Job;
    return { id, type, status: 'running', account: entry?.account ?? null, matched, retried, blocked: 0 };
  };
  const job = await (isPaused(run) ? asBegun() : callWorker(runs.temporal, ask, QUERY_TIMEOUT_MS));
  if (account !== undefined && job.account !== account) throw notFound('job', id);
  const wasKilled = !isOpen(run) && !['CONTINUED_AS_NEW', 'COMPLETED'].includes(run.status.name);

  // A job of release 0.1.0 has no entry.
  const { scope, createdAt = run.startTime.getTime() } = entry ?? {};
  const waiting =
    scope && type !== 'erasure'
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
