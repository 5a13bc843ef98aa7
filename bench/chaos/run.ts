import { setTimeout } from 'node:timers/promises';
import type { DeliveryRecord, DeliveryState } from '../../src/core/delivery';
import type { Page } from '../../src/core/page';
import { DELIVERIES } from '../../test/support/rest';
import { until } from '../../test/support/until';
import { inParallel } from '../support/measure';
import { temporalAt } from '../support/rig';
import { duplicatesOf, FAULTS, type Fault, faultsOf, outOfOrder } from './audit';
import { type Cluster, PARTS, startCluster } from './cluster';
import type { Accepted, Evidence } from './evidence';
import { type FlakyReceiver, startFlakyReceiver } from './flaky-receiver';
import { Load, PATIENCE_MS } from './load';
import { chance } from './random';

const PROGRESS_MS = 15_000;

export interface ChaosOptions {
  seed: number;
  /** Webhooks and orders with a workflow each. */
  singles: number;
  batched: number;
  /** How many times each part is killed, and each sender frozen. */
  crashesEach: number;
  freezesEach: number;
  onProgress?(line: string): void;
  onFault?(fault: Fault, evidence: Evidence): void;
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
export async function runChaos(options: ChaosOptions): Promise<ChaosReport> {
  const { seed, singles, batched, crashesEach, freezesEach, onProgress } = options;
  const cluster = await startCluster();
  const receiver = await startFlakyReceiver(seed);
  const load = new Load(cluster, receiver, options);
  const times = (count: number) => [...Array(count).keys()];
  const faults = [
    ...PARTS.flatMap((part) =>
      times(crashesEach).map((n) => {
        const order = chance(seed, part, n);
        return { order, cause: () => cluster.crash(part, 500 + order * 3000) };
      }),
    ),
    ...(['worker', 'api'] as const).flatMap((part) =>
      times(freezesEach).map((n) => ({ order: chance(seed, 'freeze', part, n), cause: () => cluster.freeze(part) })),
    ),
  ].sort((a, b) => a.order - b.order);
  const progress = setInterval(() => {
    const { outages } = cluster;
    const last = outages.at(-1);
    const caused = `${outages.length} of ${faults.length} faults${last ? `, the last a ${last.isFreeze ? 'freeze' : 'kill'} of ${last.part}` : ''}`;
    onProgress?.(
      `${load.accepted.length} of ${singles + batched} accepted, ${receiver.arrivals.size} arrived; ${caused}`,
    );
  }, PROGRESS_MS);
  try {
    let slowestResumeMs = 0;
    // Each fault comes after its share of the load, and the load waits for it, so that all of them hit work in flight.
    const share = 1 / (faults.length + 1);
    const sending = load.run();
    for (const [index, { cause }] of faults.entries()) {
      load.allowedShare = share * (index + 1.5);
      await Promise.race([until(() => load.share() >= share * (index + 1), 3 * PATIENCE_MS), sending]);
      const restartedAt = await cause();
      load.allowedShare += share;
      const upAt = Date.now();
      await until(() => receiver.lastAt() > upAt, PATIENCE_MS);
      slowestResumeMs = Math.max(slowestResumeMs, Date.now() - restartedAt);
    }
    await sending;
    await settle(cluster);
    clearInterval(progress);
    onProgress?.('Auditing…');
    const findings = await audit(cluster, receiver, load.accepted, options.onFault);
    return { ...findings, crashes: faults.length, signals: load.signals.length, slowestResumeMs };
  } finally {
    clearInterval(progress);
    receiver.close();
    await cluster.stop();
  }
}

async function audit(
  cluster: Cluster,
  receiver: FlakyReceiver,
  accepted: Accepted[],
  onFault: ChaosOptions['onFault'],
): Promise<Pick<ChaosReport, 'accepted' | 'requests' | 'duplicates' | 'faults'>> {
  const faults = Object.fromEntries(FAULTS.map((fault) => [fault, [] as string[]])) as ChaosReport['faults'];
  // Reading a million records would take longer than sending them. Where the receiver took one request with the right
  // body, and the list shows a first attempt's success, there is nothing more to learn.
  const firstTime = await deliveredAtOnce(cluster);
  const eventful = accepted.filter(({ id, body }) => {
    const [first, second] = receiver.arrivals.get(id) ?? [];
    return !(firstTime.has(id) && first?.reply === 'accept' && first.body === body && !second);
  });
  let duplicates = 0;
  const auditOne = async (index: number) => {
    const delivery = eventful[index] as Accepted;
    const { status, body } = await cluster.api('GET', `${DELIVERIES}/${delivery.id}`);
    if (status !== 200) return void faults.lost.push(delivery.id);
    const record: DeliveryRecord = body;
    const arrivals = receiver.arrivals.get(delivery.id) ?? [];
    const evidence = { accepted: delivery, record, arrivals, outages: cluster.outages };
    for (const fault of faultsOf(evidence)) {
      faults[fault].push(delivery.id);
      onFault?.(fault, evidence);
    }
    duplicates += duplicatesOf(record, arrivals);
  };
  await inParallel(eventful.length, auditOne, 8);
  faults.outOfOrder = outOfOrder(accepted, receiver.arrivals);
  const known = new Set(accepted.map(({ id }) => id));
  faults.logDisagrees.push(...[...receiver.arrivals.keys()].filter((id) => !known.has(id)));
  return { accepted: known.size, requests: [...receiver.arrivals.values()].flat().length, duplicates, faults };
}

async function deliveredAtOnce({ api }: Cluster): Promise<Set<string>> {
  const ids = new Set<string>();
  for (let cursor: string | null = ''; cursor !== null; ) {
    const query = `status=success&limit=250${cursor && `&cursor=${cursor}`}`;
    const page: Page<DeliveryState> = (await api('GET', `${DELIVERIES}?${query}`)).body;
    for (const { id, kind, round, attemptCount } of page.data)
      if (kind === 'webhook' && round === 1 && attemptCount === 1) ids.add(id);
    cursor = page.nextCursor;
  }
  return ids;
}

/** Waits until neither the log nor Temporal has a delivery with an attempt to come. Those that then have are stuck. */
async function settle({ api, temporalAddress }: Cluster): Promise<void> {
  const temporal = await temporalAt(temporalAddress);
  const types = "WorkflowType IN ('webhookDelivery', 'orderSubmission')";
  const busy = `${types} AND ExecutionStatus='Running' AND (DeliveryStatus IS NULL OR DeliveryStatus!='permanently_failed')`;
  const isQuiet = async () =>
    (await api('GET', `${DELIVERIES}?status=pending,failed&limit=1`)).body.data?.length === 0 &&
    (await temporal.workflow.count(busy)).count === 0;
  // Twice, with a pause longer than a signal can wait for a worker that is gone.
  await until(async () => (await isQuiet()) && (await setTimeout(12_000).then(isQuiet)), PATIENCE_MS).catch(() => {});
  await temporal.connection.close();
}
