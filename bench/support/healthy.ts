import { setTimeout } from 'node:timers/promises';
import { ORDER } from '../../test/support/receiver';
import { atRate, inParallel, percentile } from './measure';
import { ONE_KB, type Rig, startTimingReceiver } from './rig';

const PER_SECOND = 10;
const SAMPLES = 200;

/** Another account's endpoint that answers at once, to see what a load costs those who have no part in it. */
export async function startHealthy(rig: Rig, { withOrders = false } = {}) {
  const receiver = await startTimingReceiver(() => ORDER);
  const endpointId = await rig.addEndpoint({ account: 'healthy', url: receiver.url });
  const send = async (index: number) =>
    withOrders && index % 4 === 0
      ? (await rig.post('/v1/submissions?waitMs=0', { endpointId }, ONE_KB)).id
      : rig.send({ endpointId });
  const healthy = {
    /** From send to arrival, in ms, of a steady stream that lasts while `goOn` holds. */
    p95: async (goOn = (index: number) => index < SAMPLES) =>
      percentile(await atRate(PER_SECOND, goOn, (index) => receiver.latencyOf(() => send(index))), 0.95),
    async p95During(load: Promise<unknown>): Promise<number> {
      let isOver = false;
      const ended = load.finally(() => {
        isOver = true;
      });
      return (await Promise.all([healthy.p95(() => !isOver), ended]))[0];
    },
    /** Webhooks a second from 32 senders. */
    rate: (count = 1000) => rig.rate(receiver, count, () => inParallel(count, () => rig.send({ endpointId }))),
  };
  await healthy.rate(500);
  await setTimeout(2000);
  return healthy;
}
