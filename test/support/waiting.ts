import { ORDER, respond, startReceiver } from './receiver';
import { PATIENT, type Stack } from './stack';
import { until } from './until';

/** The record, once it says that the delivery waits for this. */
export function waitsFor(stack: Stack, id: string, waitingFor: string) {
  return until(async () => {
    const record = await stack.read(id);
    return record.waitingFor === waitingFor && record;
  });
}

/** An endpoint whose only turn is taken by a request that its receiver holds. */
export async function busyEndpoint(stack: Stack, settings = {}) {
  const receiver = await startReceiver(() => 'hold');
  const { id: endpointId, account } = await stack.createEndpoint({
    url: receiver.url,
    maxConcurrency: 1,
    policy: { ...PATIENT, timeoutMs: 100_000 },
    ...settings,
  });
  await stack.send({ endpointId });
  const held = await until(() => receiver.requests[0]);
  const release = () => {
    receiver.behaviour = () => ORDER;
    respond(held, 200);
  };
  return { receiver, endpointId, account, release };
}

/** Sends one after the other, each once the one before is in line, and returns the ids. */
export async function queueUp(stack: Stack, count: number, request: object, waitingFor = 'concurrency') {
  const ids: string[] = [];
  while (ids.length < count) ids.push((await waitsFor(stack, await stack.send(request), waitingFor)).id);
  return ids;
}
