import { setTimeout } from 'node:timers/promises';
import { isOutage } from '../../core/errors';
import type { Job, JobReport, StartedJob } from '../../core/job';
import type { Page } from '../../core/page';
import { SECOND } from '../../core/time';
import { type Api, type ApiFlags, connectApi, queryOf } from '../api-client';
import { printNote, printPage, printResult, progressBar, table } from '../output';

const VERBS: Record<Job['type'], string> = { bulkRetry: 'retried', eventReplay: 'sent', erasure: 'erased' };

export async function listJobs(flags: ApiFlags & { account?: string; limit?: string; cursor?: string }): Promise<void> {
  const { account, limit, cursor } = flags;
  const page = await connectApi(flags)<Page<JobReport>>('GET', `/v1/jobs${queryOf({ account, limit, cursor })}`);
  printPage(flags, page, (jobs) =>
    table([
      ['ID', 'TYPE', 'STATUS', 'DONE', 'ACCOUNT', 'STARTED'],
      ...jobs.map((job) => [
        job.id,
        job.type,
        job.status,
        `${job.retried} of ${job.matched}`,
        job.account,
        job.createdAt,
      ]),
    ]),
  );
}

/** Follows a job that has just been started, or reports a dry run. */
export async function followStarted(started: StartedJob, verb: string, flags: ApiFlags): Promise<void> {
  const { jobId, matched } = started;
  if (jobId === null) return printResult(flags, started, () => [`${matched} would be ${verb}.`]);
  printNote(
    `${matched} are to be ${verb}. The job goes on if you leave${verb === VERBS.erasure ? '' : `; \`postrider jobs stop ${jobId}\` stops it`}.`,
  );
  await followJob(jobId, flags);
}

export async function erase(
  flags: ApiFlags & { account: string; reference?: string; dryRun?: boolean },
): Promise<void> {
  const { account, reference, dryRun } = flags;
  const started = await connectApi(flags)<StartedJob>('POST', '/v1/erasures', { account, reference, dryRun });
  await followStarted(started, VERBS.erasure, flags);
}

export async function followJob(id: string, flags: ApiFlags): Promise<void> {
  const api = connectApi(flags);
  let job = await api<JobReport>('GET', jobPath(id));
  const bar = progressBar(
    VERBS[job.type].replace(/^./, (first) => first.toUpperCase()),
    job.matched,
  );
  while (job.status === 'running') {
    bar.update(job.retried);
    await setTimeout(250);
    job = (await readJobIfUp(api, id)) ?? job;
  }
  bar.update(job.retried);
  bar.end();
  printJob(flags, job);
}

export async function stopJob(id: string, flags: ApiFlags): Promise<void> {
  printJob(flags, await connectApi(flags)<JobReport>('DELETE', jobPath(id)));
}

/** The job outlives a restart of the server, so the bar does too. */
async function readJobIfUp(api: Api, id: string): Promise<JobReport | undefined> {
  try {
    return await api<JobReport>('GET', jobPath(id));
  } catch (error) {
    if (!isOutage(error)) throw error;
    printNote(`Waiting: ${error.message}`);
    return setTimeout(5 * SECOND, undefined);
  }
}

function printJob(flags: ApiFlags, job: JobReport): void {
  printResult(flags, job, () => [
    `Job ${job.id} ${job.status}: ${job.retried} of ${job.matched} ${VERBS[job.type]}.`,
    ...(job.blocked > 0
      ? [`${job.blocked} were passed over, since their endpoint or account takes no deliveries.`]
      : []),
    ...(job.waiting > 0 ? [`${job.waiting} have yet to go out.`] : []),
  ]);
}

function jobPath(id: string): string {
  return `/v1/jobs/${encodeURIComponent(id)}`;
}
