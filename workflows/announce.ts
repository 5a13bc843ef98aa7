import { getExternalWorkflowHandle, log } from '@temporalio/workflow';
import { concernsOperator, type Run } from '../src/core/lifecycle';
import { repeatUntilDone } from './call-activity';

/** Tells the operator and the caller's workflow that the delivery has settled. */
export async function announce(run: Run): Promise<void> {
  const { state, notify } = run;
  if (concernsOperator(run)) await repeatUntilDone('announce', 'raise alerts', state);
  if (!notify) return;
  await getExternalWorkflowHandle(notify.workflowId)
    .signal(notify.signal, state)
    .catch(() => log.warn('The workflow to notify is not open', { notify: notify.workflowId }));
}
