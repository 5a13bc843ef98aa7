import { continueAsNew, defineQuery, setHandler, sleep, workflowInfo } from '@temporalio/workflow';
import type { ErasureProgress } from '../src/core/erasure';
import type { Job } from '../src/core/job';
import { STATUS_QUERY } from '../src/core/temporal-names';
import { repeatLongUntilDone } from './call-activity';

/** Erases what its entry in the log says, a page at a time. It cannot be stopped, since half of it would stay. */
export async function erasure(
  input: Pick<Job, 'account' | 'matched'>,
  progress: ErasureProgress = { stage: 'drain', retried: 0 },
): Promise<Job> {
  const { workflowId: id } = workflowInfo();
  const job = (status: Job['status']): Job => {
    return { id, type: 'erasure', status, ...input, retried: progress.retried, blocked: 0 };
  };
  setHandler(defineQuery<Job>(STATUS_QUERY), () => job('running'));
  while (progress.stage !== null) {
    progress = await repeatLongUntilDone('eraseSome', progress.stage, id, progress);
    if (progress.pauseMs) await sleep(progress.pauseMs, { summary: 'wait for Temporal' });
    if (workflowInfo().continueAsNewSuggested) await continueAsNew<typeof erasure>(input, progress);
  }
  return job('completed');
}
