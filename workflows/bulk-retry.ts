import { condition, continueAsNew, defineQuery, defineSignal, setHandler, workflowInfo } from '@temporalio/workflow';
import type { BulkRetryInput, Job } from '../src/core/filter';
import { SIGNALS, STATUS_QUERY } from '../src/core/temporal-names';
import { SECOND } from '../src/core/time';
import { repeatLongUntilDone, repeatUntilDone } from './call-activity';

const MAX_PAGE_SIZE = 200;

/** Retries every delivery that matches a filter, oldest first, at a steady pace. */
export async function bulkRetry(input: BulkRetryInput): Promise<Job> {
  const { filter, ratePerSecond, matched } = input;
  let { cursor, retried } = input;
  let stopped = false;
  const job = (status: Job['status']): Job => {
    return { id: workflowInfo().workflowId, status, account: filter.account ?? null, matched, retried };
  };
  const stop = () => {
    stopped = true;
  };
  setHandler(defineSignal(SIGNALS.stop), stop, { description: 'Retry no more. Retries that have begun go on.' });
  setHandler(defineQuery<Job>(STATUS_QUERY), () => job(stopped ? 'stopped' : 'running'));

  const limit = Math.min(ratePerSecond, MAX_PAGE_SIZE);
  while (!stopped) {
    if (workflowInfo().continueAsNewSuggested) await continueAsNew<typeof bulkRetry>({ ...input, cursor, retried });
    const nextPageAt = Date.now() + (limit / ratePerSecond) * SECOND;
    const { data, nextCursor } = await repeatUntilDone('listForRetry', 'read a page', filter, { limit, cursor });
    if (data.length > 0)
      await repeatLongUntilDone(
        'retryEach',
        `retry ${data.length} deliveries`,
        data,
        filter.status,
        SECOND / ratePerSecond,
      );
    retried += data.length;
    if (nextCursor === null) return job('completed');
    cursor = nextCursor;
    if (Date.now() < nextPageAt)
      await condition(() => stopped, nextPageAt - Date.now(), { summary: 'keep to the pace' });
  }
  return job('stopped');
}
