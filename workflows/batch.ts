import { scheduleActivity, setCurrentDetails, workflowInfo } from '@temporalio/workflow';
import type { BatchOutcome, BatchPage } from '../src/core/batch';
import { batchQueue } from '../src/core/temporal-names';
import { LONG_ACTIVITY, repeatUntilDone } from './call-activity';

/** Makes the first attempts of up to 1,000 webhooks that are in the log. One that needs more gets its own workflow. */
export async function deliveryBatch({ ids }: { ids: string[] }): Promise<BatchOutcome> {
  const hint =
    'Their ids are in the input. To re-drive or stop one, run `postrider deliveries retry ID` or `cancel ID`.';
  setCurrentDetails(`Making the first attempts of ${ids.length} webhooks. ${hint}`);
  const options = { ...LONG_ACTIVITY, summary: 'first attempts', taskQueue: batchQueue(workflowInfo().taskQueue) };
  const outcome = await scheduleActivity<BatchOutcome>('sendBatch', [ids], options);
  const { delivered, inLine, withOwnWorkflow } = outcome;
  setCurrentDetails(
    `Of ${ids.length} webhooks, ${delivered} were delivered, ${inLine} went in line, and ${withOwnWorkflow} got a workflow of their own. ${hint}`,
  );
  return outcome;
}

/** Writes one page of the SDK's `sendMany` or `publishMany` to the log, since the SDK has no database. */
export function batchIntake(page: BatchPage): Promise<void> {
  return repeatUntilDone('admitPage', 'write to the log', page);
}
