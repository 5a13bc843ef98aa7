import { condition, continueAsNew, defineQuery, defineSignal, setHandler, workflowInfo } from '@temporalio/workflow';
import type { DeliveryFilter } from '../src/core/filter';
import type { Job, JobInput, JobPace, ReplayFilter } from '../src/core/job';
import type { Page, PageQuery } from '../src/core/page';
import { SIGNALS, STATUS_QUERY } from '../src/core/temporal-names';
import { SECOND } from '../src/core/time';
import { repeatLongUntilDone, repeatUntilDone } from './call-activity';

const MAX_PAGE_SIZE = 200;

/** Retries every delivery that matches a filter. */
export function bulkRetry(input: JobInput<DeliveryFilter>): Promise<Job> {
  return runJob(
    input,
    (page) => repeatUntilDone('listForRetry', 'read a page', input.filter, page, input.askedAt),
    (data, pace) =>
      repeatLongUntilDone('retryEach', `retry ${data.length} deliveries`, data, input.filter.status, pace, input.by),
  );
}

/** Sends an endpoint the events that it missed. */
export function eventReplay(input: JobInput<ReplayFilter>): Promise<Job> {
  return runJob(
    input,
    (page) => repeatUntilDone('listForReplay', 'read a page', input.filter, page),
    (ids, pace) => repeatLongUntilDone('replayEach', `send ${ids.length} events`, ids, input.filter.endpointId, pace),
  );
}

/** Goes through the pages, oldest first and at a steady pace, until the last or a `stop`. */
async function runJob<T>(
  input: JobInput<{ account?: string }>,
  list: (page: PageQuery) => Promise<Page<T>>,
  work: (items: T[], pace: JobPace) => Promise<unknown>,
): Promise<Job> {
  const { filter, ratePerSecond, matched } = input;
  let { cursor, retried, blocked = 0 } = input;
  let stopped = false;
  const job = (status: Job['status']): Job => {
    const { workflowId: id, workflowType } = workflowInfo();
    return {
      id,
      type: workflowType as Job['type'],
      status,
      account: filter.account ?? null,
      matched,
      retried,
      blocked,
    };
  };
  const stop = () => {
    stopped = true;
  };
  setHandler(defineSignal(SIGNALS.stop), stop, { description: 'Start no more. Those that have begun go on.' });
  setHandler(defineQuery<Job>(STATUS_QUERY), () => job(stopped ? 'stopped' : 'running'));

  const limit = Math.min(ratePerSecond, MAX_PAGE_SIZE);
  const pace = { gapMs: SECOND / ratePerSecond, yields: input.yields };
  while (!stopped) {
    if (workflowInfo().continueAsNewSuggested) await continueAsNew({ ...input, cursor, retried, blocked });
    const pageAt = Date.now();
    const { data, nextCursor } = await list({ limit, cursor });
    // Work that tells no counts has done all its items.
    const counts = (data.length > 0 ? await work(data, pace) : undefined) as Partial<Job> | undefined;
    retried += counts?.retried ?? data.length;
    blocked += counts?.blocked ?? 0;
    if (nextCursor === null) return job('completed');
    cursor = nextCursor;
    const nextPageAt = pageAt + (data.length / ratePerSecond) * SECOND;
    if (Date.now() < nextPageAt)
      await condition(() => stopped, nextPageAt - Date.now(), { summary: 'keep to the pace' });
  }
  return job('stopped');
}
