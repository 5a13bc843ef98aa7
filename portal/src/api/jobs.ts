import type { ErasureScope } from '../../../src/core/erasure';
import type { JobReport, StartedJob } from '../../../src/core/job';
import type { Page } from '../../../src/core/page';
import { type Params, queryString } from '../state/route';
import { call, get } from './http';

export function listJobs(filter: Params, signal: AbortSignal): Promise<Page<JobReport>> {
  return get(`jobs${queryString(filter)}`, signal);
}

export function readJob(id: string, signal: AbortSignal): Promise<JobReport> {
  return get(`jobs/${encodeURIComponent(id)}`, signal);
}

export function stopJob({ id }: JobReport): Promise<JobReport> {
  return call('DELETE', `jobs/${id}`);
}

export function erase(request: ErasureScope & { dryRun?: boolean }): Promise<StartedJob> {
  return call('POST', 'erasures', request);
}
