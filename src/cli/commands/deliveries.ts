import { setTimeout } from 'node:timers/promises';
import type { Attempt, DeliveryRecord, DeliveryState } from '../../core/delivery';
import { invalidField, isOutage } from '../../core/errors';
import type { Job, Page } from '../../core/filter';
import { DAY, HOUR, MINUTE, SECOND, toIso } from '../../core/time';
import { type Api, type ApiFlags, connectApi, queryOf } from '../api-client';
import { numberFlag } from '../input';
import { printNote, printPage, printResult, progressBar } from '../output';
import { describeAttempts, describeList, describeRecord } from './describe-delivery';

const PATH = '/v1/webhooks/deliveries';
const UNITS: Record<string, number> = { s: SECOND, m: MINUTE, h: HOUR, d: DAY };

interface FilterFlags extends ApiFlags {
  status?: string;
  kind?: string;
  account?: string;
  endpoint?: string;
  eventType?: string;
  reference?: string;
  since?: string;
  until?: string;
}

export async function list(flags: FilterFlags & { limit?: string; cursor?: string }): Promise<void> {
  const query = queryOf({ ...filterOf(flags), limit: flags.limit, cursor: flags.cursor });
  const page = await connectApi(flags)<Page<DeliveryState>>('GET', PATH + query);
  printPage(flags, page, (states) => (states.length > 0 ? describeList(states) : ['No deliveries match.']));
}

export async function show(id: string, flags: ApiFlags): Promise<void> {
  const record = await connectApi(flags)<DeliveryRecord>('GET', pathOf(id));
  printResult(flags, record, () => describeRecord(record));
}

export async function attempts(id: string, flags: ApiFlags & { limit?: string; cursor?: string }): Promise<void> {
  const query = queryOf({ limit: flags.limit, cursor: flags.cursor });
  printPage(flags, await connectApi(flags)<Page<Attempt>>('GET', `${pathOf(id)}/attempts${query}`), describeAttempts);
}

export async function cancel(id: string, flags: ApiFlags): Promise<void> {
  const api = connectApi(flags);
  await api('POST', `${pathOf(id)}/cancel`);
  const record = await api<DeliveryRecord>('GET', pathOf(id));
  const outcomes: Record<string, string> = {
    cancelled: 'is cancelled',
    success: 'was delivered before it could be cancelled',
  };
  printResult(flags, record, () => [
    `${id} ${outcomes[record.status] ?? 'will be cancelled, unless an attempt in flight succeeds'}.`,
  ]);
}

export async function retry(
  id: string | undefined,
  flags: FilterFlags & { dryRun?: boolean; rate?: string },
): Promise<void> {
  const api = connectApi(flags);
  const bulk = { ...filterOf(flags), dryRun: flags.dryRun, ratePerSecond: numberFlag(flags.rate) };
  if (id !== undefined) {
    if (Object.values(bulk).some((value) => value !== undefined))
      throw invalidField('id', 'give an id or filters, not both.');
    const answer = await api<{ id: string; accepted: boolean }>('POST', `${pathOf(id)}/retry`);
    return printResult(flags, answer, () => [
      answer.accepted ? `The retry of ${id} was accepted.` : `${id} changed in the meantime, so it was not retried.`,
    ]);
  }
  const started = await api<{ jobId: string | null; matched: number }>('POST', `${PATH}/retry`, bulk);
  if (started.jobId === null) return printResult(flags, started, () => [`${started.matched} would be retried.`]);
  printNote(
    `Retrying ${started.matched}. The job goes on if you leave; \`postrider jobs stop ${started.jobId}\` stops it.`,
  );
  await followJob(started.jobId, flags);
}

export async function followJob(id: string, flags: ApiFlags): Promise<void> {
  const api = connectApi(flags);
  let job = await api<Job>('GET', jobPath(id));
  const bar = progressBar('Retried', job.matched);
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
  printJob(flags, await connectApi(flags)<Job>('DELETE', jobPath(id)));
}

/** The job outlives a restart of the server, so the bar does too. */
async function readJobIfUp(api: Api, id: string): Promise<Job | undefined> {
  try {
    return await api<Job>('GET', jobPath(id));
  } catch (error) {
    if (!isOutage(error)) throw error;
    printNote(`Waiting: ${error.message}`);
    return setTimeout(5 * SECOND, undefined);
  }
}

function printJob(flags: ApiFlags, job: Job): void {
  printResult(flags, job, () => [`Job ${job.id} ${job.status}: ${job.retried} of ${job.matched} retried.`]);
}

function pathOf(id: string): string {
  return `${PATH}/${encodeURIComponent(id)}`;
}

function jobPath(id: string): string {
  return `/v1/jobs/${encodeURIComponent(id)}`;
}

function filterOf({
  status,
  kind,
  account,
  endpoint,
  eventType,
  reference,
  since,
  until,
}: FilterFlags): Record<string, string | undefined> {
  const named = {
    status: status?.toLowerCase(),
    kind: kind?.toLowerCase(),
    account,
    endpointId: endpoint,
    eventType,
    reference,
  };
  return { ...named, since: timeOf(since), until: timeOf(until) };
}

/** "20h" is 20 hours ago. Anything else is left for the server to read as a time. */
function timeOf(text: string | undefined): string | undefined {
  const [, count, unit = ''] = /^(\d{1,5})([smhd])$/i.exec(text ?? '') ?? [];
  const unitMs = UNITS[unit.toLowerCase()];
  return unitMs ? toIso(Date.now() - Number(count) * unitMs) : text;
}
