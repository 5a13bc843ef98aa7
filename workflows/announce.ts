import { getExternalWorkflowHandle, log } from '@temporalio/workflow';
import type { Watcher } from '../src/core/agreement';
import { concernsOperator, type Run } from '../src/core/lifecycle';
import { repeatUntilDone } from './call-activity';

/** Tells the operator and the caller's workflow that the delivery has settled. */
export async function announce(run: Run): Promise<void> {
  const { state, notify } = run;
  if (concernsOperator(run)) await repeatUntilDone('announce', 'raise alerts', state);
  if (notify) await tell(notify, state);
}

export async function wakeWatchers(watchers: Watcher[]): Promise<void> {
  for (const watcher of watchers) await tell(watcher);
}

function tell({ workflowId, signal }: Watcher, ...args: unknown[]): Promise<void> {
  return getExternalWorkflowHandle(workflowId)
    .signal(signal, ...args)
    .catch(() => log.warn('The workflow to notify is not open', { notify: workflowId }));
}
