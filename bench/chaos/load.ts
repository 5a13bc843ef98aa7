import { setTimeout } from 'node:timers/promises';
import { MAX_BATCH_ITEMS } from '../../src/core/batch';
import { DELIVERIES, ENDPOINTS } from '../../test/support/rest';
import { until } from '../../test/support/until';
import { inParallel, repeated } from '../support/measure';
import type { Cluster } from './cluster';
import type { Accepted } from './evidence';
import { type FlakyReceiver, STEADY, TIMEOUT_MS } from './flaky-receiver';
import { chance, pick } from './random';

/** Longer than the time between two passes of maintenance, which is the backstop. */
export const PATIENCE_MS = 7 * 60_000;
const SINGLES = { orders: 0.3, ordered: 0.4, signalled: 0.08, keysEach: 4 };
const BATCHED = {
  ordered: 0.4,
  orderedEvery: 10,
  signalled: 0.0005,
  limited: 0.0005,
  endpoints: 8,
  senders: 2,
  maxUnsent: 6000,
};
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

/** The callers. Each repeats its call with its keys until it is answered, as a careful one does. */
export class Load {
  /** In the order of their answers. */
  readonly accepted: Accepted[] = [];
  readonly signals: Promise<unknown>[] = [];
  /** How much of the load may be sent so far. */
  allowedShare = 0;
  private readonly done = { singles: 0, batched: 0 };

  constructor(
    private readonly cluster: Cluster,
    private readonly receiver: FlakyReceiver,
    private readonly plan: { seed: number; singles: number; batched: number },
  ) {}

  /** Of whichever kind is further behind. */
  share(): number {
    const { singles, batched } = this.plan;
    return Math.min(this.done.singles / singles, batched ? this.done.batched / batched : 1);
  }

  async run(): Promise<void> {
    const add = async (path: string, settings = {}): Promise<string> =>
      (await this.cluster.api('POST', ENDPOINTS, { account: 'chaos', url: this.receiver.url + path, ...settings })).body
        .id;
    const limited = await repeated(LIMITS.length, (index) => add(`/${index}`, LIMITS[index]));
    const steady = await repeated(BATCHED.endpoints, (index) =>
      add(`${STEADY.path}/${index}`, { policy: POLICIES.webhook }),
    );
    await Promise.all([
      this.sendSingles(limited),
      ...Array.from({ length: BATCHED.senders }, (_, sender) => this.sendBatches(sender, steady, limited)),
    ]);
    await Promise.all(this.signals);
  }

  private sendSingles(endpointIds: string[]): Promise<void> {
    const { seed, singles } = this.plan;
    const destinations = [...endpointIds.map((endpointId) => ({ endpointId })), { url: this.receiver.url }];
    const sequences = new Map<string, Promise<unknown>>();
    const sendOne = async (index: number) => {
      await this.turnOf(index / singles);
      const kind = chance(seed, 'kind', index) < SINGLES.orders ? 'submission' : 'webhook';
      const isOrdered = kind === 'webhook' && chance(seed, 'ordered', index) < SINGLES.ordered;
      const orderingKey = isOrdered ? `key-${index % SINGLES.keysEach}` : undefined;
      const fields = { ...pick(destinations, seed, 'to', index), orderingKey };
      const sequence = isOrdered ? JSON.stringify(fields) : undefined;
      const body = `{"seed":${seed},"index":${index}}`;
      // The order is that of the answers, so one key's sends go one at a time.
      const sending = Promise.resolve(sequence && sequences.get(sequence)).then(async () => {
        const path = kind === 'webhook' ? DELIVERIES : '/v1/submissions?waitMs=0';
        const { id } = await this.post(path, { ...fields, body, policy: POLICIES[kind], idempotencyKey: body });
        this.accept({ id, body, sequence, wasAskedToCancel: false }, SINGLES.signalled);
        this.done.singles++;
      });
      if (sequence) sequences.set(sequence, sending);
      await sending;
    };
    return inParallel(singles, sendOne, 8);
  }

  private async sendBatches(sender: number, steady: string[], limited: string[]): Promise<void> {
    const { seed, batched } = this.plan;
    const size = Math.min(MAX_BATCH_ITEMS, Math.ceil(batched / 20));
    for (let first = sender * size; first < batched; first += size * BATCHED.senders) {
      await this.turnOf(first / batched);
      await until(() => this.accepted.length - this.receiver.arrivals.size < BATCHED.maxUnsent, PATIENCE_MS);
      const deliveries = Array.from({ length: Math.min(size, batched - first) }, (_, offset) => {
        const index = first + offset;
        const body = `{"seed":${seed},"batched":${index}}`;
        const roll = chance(seed, 'batched', index);
        if (roll < BATCHED.limited)
          return { endpointId: pick(limited, seed, 'to', body), body, idempotencyKey: body, policy: POLICIES.webhook };
        // A key is one sender's, and spans two of its batches.
        const stretch = Math.floor(first / (size * 2 * BATCHED.senders));
        const isOrdered = stretch % BATCHED.orderedEvery === 0 && index % steady.length === 0 && roll < BATCHED.ordered;
        const orderingKey = isOrdered ? `${sender}-${stretch}-${index % 11}` : undefined;
        return { endpointId: steady[index % steady.length], body, idempotencyKey: body, orderingKey };
      });
      const { ids } = await this.post(`${DELIVERIES}/batch`, { deliveries });
      for (const [index, { body, endpointId, orderingKey }] of deliveries.entries()) {
        const sequence = orderingKey && `${endpointId} ${orderingKey}`;
        this.accept({ id: ids[index] as string, body, sequence, wasAskedToCancel: false }, BATCHED.signalled);
      }
      this.done.batched += deliveries.length;
    }
  }

  /** Both kinds keep in step, so that every fault hits both. */
  private async turnOf(share: number): Promise<void> {
    const { singles, batched } = this.plan;
    const lead = Math.max(0.01, 32 / singles, batched ? Math.min(0.15, (3 * MAX_BATCH_ITEMS) / batched) : 0);
    await until(() => share < this.allowedShare && share <= this.share() + lead, PATIENCE_MS);
  }

  private post(path: string, request: object): Promise<{ id: string; ids: string[] }> {
    return until(async () => {
      const answer = await this.cluster.api('POST', path, request).catch(() => undefined);
      if (answer && answer.status >= 400 && answer.status < 500) throw new Error(answer.text);
      return answer && answer.status < 300 && answer.body;
    }, PATIENCE_MS);
  }

  private accept(delivery: Accepted, signalledShare: number): void {
    this.accepted.push(delivery);
    if (chance(this.plan.seed, 'signal', delivery.body) < signalledShare) this.signals.push(this.signalLater(delivery));
  }

  private async signalLater(delivery: Accepted): Promise<void> {
    const { seed } = this.plan;
    await setTimeout(chance(seed, 'when', delivery.body) ** 2 * 3000);
    const signal = pick(['retry', 'cancel'], seed, 'which', delivery.body);
    delivery.wasAskedToCancel = signal === 'cancel';
    const askedAt = Date.now();
    const answer = await this.cluster.api('POST', `${DELIVERIES}/${delivery.id}/${signal}`).catch(() => undefined);
    if (signal === 'retry') delivery.retry = { askedAt, confirmedAt: answer?.status === 202 ? Date.now() : null };
  }
}
