import { condition, defineSignal, setHandler, workflowInfo } from '@temporalio/workflow';
import * as postrider from '../../workflows/caller';

export function call(method: keyof typeof postrider, request: never, options: object) {
  return postrider[method](request, options);
}

/** Sends a webhook, and returns the statuses that it is notified of until the delivery succeeds. */
export async function listen(request: postrider.SendRequest, options: object) {
  const statuses: string[] = [];
  setHandler(defineSignal<[postrider.DeliveryState]>('settled'), ({ status }) => void statuses.push(status));
  await postrider.send({ ...request, notify: { workflowId: workflowInfo().workflowId, signal: 'settled' } }, options);
  await condition(() => statuses.includes('success'));
  return statuses;
}
