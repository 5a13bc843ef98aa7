import { setTimeout } from 'node:timers/promises';
import { makeCertificate } from '../../test/support/certificate';
import { inTurn, ORDER } from '../../test/support/receiver';
import { atRate, bodyOfSize, inParallel, percentile, repeated } from '../support/measure';
import { printTable, printTargets, target } from '../support/report';
import { completionRate, ONE_KB, startRig, startTimingReceiver, untilReceived } from '../support/rig';

const USUAL = 1000;
const RETRY_WAIT_MS = 2000;

/** Deliveries a second through REST, for other shapes of work than the one that is compared. */
export async function shapes(): Promise<void> {
  const certificate = makeCertificate();
  const rig = await startRig({ NODE_EXTRA_CA_CERTS: certificate.file });
  const plain = await startTimingReceiver(() => ORDER);
  const failsOnce = await startTimingReceiver(inTurn(500, 200));
  const rows: [string, number][] = [];

  async function toOneEndpoint(
    name: string,
    count: number,
    { receiver = plain, body = ONE_KB, settings = {}, requests = count } = {},
  ) {
    const endpointId = await rig.addEndpoint({ url: receiver.url, ...settings });
    const rate = await rig.rate(
      receiver,
      count,
      () => inParallel(count, () => rig.send({ endpointId }, body)),
      requests,
    );
    if (name) rows.push([name, rate]);
    return rate;
  }
  async function fanOut(endpoints: number, events: number) {
    const account = `fan-out-${endpoints}`;
    await inParallel(endpoints, (index) => rig.addEndpoint({ account, url: `${plain.url}/${index}` }));
    const publishAll = () => inParallel(events, () => rig.post('/v1/events', { account, eventType: 'paid' }, ONE_KB));
    rows.push([
      `events to ${endpoints} endpoint${endpoints > 1 ? 's' : ''}`,
      await rig.rate(plain, endpoints * events, publishAll),
    ]);
  }

  await toOneEndpoint('', USUAL);
  const usual = await toOneEndpoint('1 KB to one endpoint', USUAL);
  await toOneEndpoint('100 bytes', USUAL, { body: bodyOfSize(100) });
  await toOneEndpoint('HTTPS', USUAL, { receiver: await startTimingReceiver(undefined, certificate) });
  await toOneEndpoint('a receiver that takes 200 ms', USUAL, {
    receiver: await startTimingReceiver(() => setTimeout(200, 200)),
  });
  const policy = { jitter: 0, backoff: { type: 'table', waitsMs: [100] } };
  await toOneEndpoint('each fails once', USUAL, { receiver: failsOnce, settings: { policy }, requests: 2 * USUAL });

  const receivers = await repeated(USUAL, () => startTimingReceiver());
  const toEach = () => inParallel(USUAL, (index) => rig.send({ url: receivers[index]?.url }));
  rows.push(['1,000 distinct hosts and ports', await completionRate(rig.temporal, 'webhookDelivery', USUAL, toEach)]);
  for (const receiver of receivers) receiver.close();
  await fanOut(1, USUAL);
  await fanOut(500, 2);
  const submitAll = () => inParallel(USUAL, () => rig.post('/v1/submissions', { url: plain.url }, ONE_KB));
  rows.push(['submissions, each awaited', await completionRate(rig.temporal, 'orderSubmission', USUAL, submitAll)]);

  // One in ten fails once, at half the rate that the machine can do.
  const tenSeconds = Math.round(usual * 5);
  const retried = { url: failsOnce.url, policy: { jitter: 0, backoff: { type: 'table', waitsMs: [RETRY_WAIT_MS] } } };
  failsOnce.arrivals.clear();
  await untilReceived(failsOnce, 2 * Math.ceil((2 * tenSeconds) / 10), () =>
    atRate(
      usual / 2,
      (index) => index < 2 * tenSeconds,
      (index) => rig.send(index % 10 ? { url: plain.url } : retried),
    ),
  );
  const lateness = [...failsOnce.arrivals.values()].map(([first = 0, second = 0]) => second - first - RETRY_WAIT_MS);

  const tenfold = await toOneEndpoint('10,000 to one endpoint', 10 * USUAL);
  await toOneEndpoint('500 KiB', USUAL / 5, { body: bodyOfSize(500 * 1024) });
  printTable('Deliveries a second through REST', [
    ['', 'a second', 'of the first'],
    ...rows.map(([name, rate]) => [name, rate, rate / usual]),
  ]);
  printTargets(
    target('how late a retry fires at half load, p99, ms', percentile(lateness, 0.99), 'at most', 1000),
    target('cost of a delivery at ten times the count', usual / tenfold, 'at most', 1.25),
  );
  await rig.stop();
}
