import { setTimeout } from 'node:timers/promises';
import type { DeliveryRecord, Kind } from '../../src/core/delivery';
import { DELIVERIES, ENDPOINTS } from '../../test/support/rest';
import { until } from '../../test/support/until';
import { inParallel, repeated } from '../support/measure';
import { temporalAt } from '../support/rig';
import { duplicatesOf, FAULTS, type Fault, faultsOf, outOfOrder } from './audit';
import { type Cluster, PARTS, startCluster } from './cluster';
import type { Accepted } from './evidence';
import { startFlakyReceiver, TIMEOUT_MS } from './flaky-receiver';
import { chance, pick } from './random';

/** How long the deliveries get to settle after the last fault, before those that have not count as stuck. */
const SETTLE_MS = 180_000;
const SIGNAL_SHARE = 0.08;
const ORDERED_SHARE = 0.4;
const KEYS_EACH = 4;
const LIMITS = [
  { maxConcurrency: 3 },
  { rateLimit: 5 },
  { maxConcurrency: 8, rateLimit: 20 },
  { maxConcurrency: 12 },
  {},
];

const POLICIES = {
  webhook: { maxAttempts: 4, timeoutMs: TIMEOUT_MS, backoff: { type: 'table', waitsMs: [200, 500, 1000] } },
  submission: { timeoutMs: TIMEOUT_MS, backoff: { type: 'exponential', initialMs: 200, factor: 2, maxMs: 1000 } },
};

export interface ChaosOptions {
  seed: number;
  count: number;
  /** How many times each part is killed. */
  crashesEach: number;
}

export interface ChaosReport {
  accepted: number;
  requests: number;
  duplicates: number;
  crashes: number;
  signals: number;
  /** The longest time from a restart until the next request arrived. */
  slowestResumeMs: number;
  /** The ids of the deliveries with each fault. */
  faults: Record<Fault, string[]>;
}

/** Sends webhooks and orders to a flaky receiver while parts are killed and signals fly, then audits every one. */
export async function runChaos({ seed, count, crashesEach }: ChaosOptions): Promise<ChaosReport> {
  const cluster = await startCluster();
  const receiver = await startFlakyReceiver(seed);
  try {
    const addEndpoint = (index: number) =>
      cluster.api('POST', ENDPOINTS, {
        account: 'chaos',
        url: `${receiver.url}/${index}`,
        ...LIMITS[index],
      });
    const endpointIds: string[] = (await repeated(LIMITS.length, addEndpoint)).map(({ body }) => body.id);
    const crashes = PARTS.flatMap((part) =>
      Array.from({ length: crashesEach }, (_, n) => ({ part, order: chance(seed, part, n) })),
    );
    crashes.sort((a, b) => a.order - b.order);

    const accepted: Accepted[] = [];
    const sequences = new Map<string, Promise<unknown>>();
    const signals: Promise<unknown>[] = [];
    let slowestResumeMs = 0;
    // Each crash comes after its share of the load, and the load waits for it, so that all of them hit work in flight.
    const share = count / (crashes.length + 1);
    let crashed = 0;
    const load = inParallel(
      count,
      async (index) => {
        await until(() => index < share * (crashed + 1.5), SETTLE_MS);
        const destination = pick(
          [...endpointIds.map((endpointId) => ({ endpointId })), { url: receiver.url }],
          seed,
          'to',
          index,
        );
        const kind = chance(seed, 'kind', index) < 0.3 ? 'submission' : 'webhook';
        const isOrdered = kind === 'webhook' && chance(seed, 'ordered', index) < ORDERED_SHARE;
        const fields = { ...destination, orderingKey: isOrdered ? `key-${index % KEYS_EACH}` : undefined };
        const sequence = isOrdered ? JSON.stringify(fields) : undefined;
        // The order is that of the answers, so one key's sends go one at a time.
        const sending = Promise.resolve(sequence && sequences.get(sequence)).then(async () => {
          const sent = { ...(await sendOne(cluster, kind, `{"seed":${seed},"index":${index}}`, fields)), sequence };
          accepted.push(sent);
          return sent;
        });
        if (sequence) sequences.set(sequence, sending);
        const delivery = await sending;
        if (chance(seed, 'signal', index) < SIGNAL_SHARE) signals.push(signalLater(cluster, seed, index, delivery));
      },
      8,
    );
    for (const { part, order } of crashes) {
      await Promise.race([until(() => accepted.length >= share * (crashed + 1), SETTLE_MS), load]);
      const restartedAt = await cluster.crash(part, 500 + order * 3000);
      crashed++;
      const upAt = Date.now();
      await until(() => receiver.lastAt() > upAt, SETTLE_MS);
      slowestResumeMs = Math.max(slowestResumeMs, Date.now() - restartedAt);
    }
    await load;
    await Promise.all(signals);
    await settle(cluster);

    const faults = Object.fromEntries(FAULTS.map((fault) => [fault, [] as string[]])) as ChaosReport['faults'];
    let duplicates = 0;
    await inParallel(
      count,
      async (index) => {
        const delivery = accepted[index] as Accepted;
        const { status, body } = await cluster.api('GET', `${DELIVERIES}/${delivery.id}`);
        if (status !== 200) return void faults.lost.push(delivery.id);
        const record: DeliveryRecord = body;
        const arrivals = receiver.arrivals.get(delivery.id) ?? [];
        const evidence = { accepted: delivery, record, arrivals, outages: cluster.outages };
        for (const fault of faultsOf(evidence)) faults[fault].push(delivery.id);
        duplicates += duplicatesOf(record, arrivals);
      },
      8,
    );
    faults.outOfOrder = outOfOrder(accepted, receiver.arrivals);
    const known = new Set(accepted.map(({ id }) => id));
    faults.logDisagrees.push(...[...receiver.arrivals.keys()].filter((id) => !known.has(id)));

    const requests = [...receiver.arrivals.values()].flat().length;
    return {
      accepted: known.size,
      requests,
      duplicates,
      crashes: crashed,
      signals: signals.length,
      slowestResumeMs,
      faults,
    };
  } finally {
    receiver.close();
    await cluster.stop();
  }
}

/** As a careful caller does: repeat the call with its key until it is answered. */
async function sendOne(cluster: Cluster, kind: Kind, body: string, fields: object): Promise<Accepted> {
  const request = { ...fields, body, policy: POLICIES[kind], idempotencyKey: body };
  const id = await until(async () => {
    const answer = await cluster
      .api('POST', kind === 'webhook' ? DELIVERIES : '/v1/submissions?waitMs=0', request)
      .catch(() => undefined);
    if (answer && answer.status >= 400 && answer.status < 500) throw new Error(answer.text);
    return answer?.body.id;
  }, SETTLE_MS);
  return { id, body, wasAskedToCancel: false };
}

async function signalLater(cluster: Cluster, seed: number, index: number, delivery: Accepted): Promise<void> {
  await setTimeout(chance(seed, 'when', index) ** 2 * 3000);
  const signal = pick(['retry', 'cancel'], seed, 'which', index);
  delivery.wasAskedToCancel = signal === 'cancel';
  const askedAt = Date.now();
  const answer = await cluster.api('POST', `${DELIVERIES}/${delivery.id}/${signal}`).catch(() => undefined);
  if (signal === 'retry') delivery.retry = { askedAt, confirmedAt: answer?.status === 202 ? Date.now() : null };
}

/** Waits until neither the log nor Temporal has a delivery with an attempt to come. */
async function settle({ api, temporalAddress }: Cluster): Promise<void> {
  const temporal = await temporalAt(temporalAddress);
  const types = "WorkflowType IN ('webhookDelivery', 'orderSubmission')";
  const busy = `${types} AND ExecutionStatus='Running' AND (DeliveryStatus IS NULL OR DeliveryStatus!='permanently_failed')`;
  const isQuiet = async () =>
    (await api('GET', `${DELIVERIES}?status=pending,failed&limit=1`)).body.data?.length === 0 &&
    (await temporal.workflow.count(busy)).count === 0;
  // Twice, with a pause longer than a signal can wait for a worker that is gone.
  await until(async () => (await isQuiet()) && (await setTimeout(12_000).then(isQuiet)), SETTLE_MS).catch(() => {});
  await temporal.connection.close();
}
