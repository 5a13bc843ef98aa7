import { setTimeout } from 'node:timers/promises';
import { claimantOf, priorityOf } from '../client/priority';
import type { Item } from '../core/batch';
import { eachAt, idempotencyConflict } from '../core/errors';
import { randomId } from '../core/ids';
import { destinationOf } from '../core/line';
import type { DeliveryRequest } from '../core/request';
import { BATCH_WORKFLOW } from '../core/temporal-names';
import { toIso } from '../core/time';
import type { NewDelivery } from '../store/delivery-writes';
import { assertSound, findAddressees, planAmong } from './plan';
import { findRepeats } from './repeats';
import type { Services } from './services';

export interface BatchOptions {
  /** Refuse a wrong endpoint, as REST does. */
  isStrict?: boolean;
  /** The place of the first item in what the caller sent. */
  offset?: number;
}

/** Writes webhooks to the log as one batch, and starts its workflow. A bad item refuses all, and a repeat is passed over. */
export async function admitBatch(
  services: Services,
  items: Item<DeliveryRequest>[],
  { isStrict = false, offset }: BatchOptions = {},
): Promise<void> {
  const { store, runs, catalog } = services;
  await runs.intake?.rightOfWay.standAside();
  const keyed = (among: Item<DeliveryRequest>[]) => among.filter(({ request }) => request.idempotencyKey !== undefined);
  const repeats = await findRepeats(store, keyed(items));
  const erased = await store.erasures.among(keyed(items));
  const addressees = await findAddressees(
    services,
    items.map(({ request }) => request),
  );
  const bodies = new Map<string, string>();
  const clock = new OrderedClock();
  const plan = ({ id, request }: Item<DeliveryRequest>): NewDelivery[] => {
    const isConflict = repeats.get(id)?.isConflict || (bodies.get(id) ?? request.body) !== request.body;
    if (isConflict) throw idempotencyConflict(id);
    const isRepeat = repeats.has(id) || erased.has(id) || bodies.has(id);
    bodies.set(id, request.body);
    if (isRepeat) return [];
    const planned = planAmong(catalog, addressees, { id, kind: 'webhook', createdAt: clock.start }, request);
    assertSound(planned, request, isStrict);
    const { state, options } = planned;
    if (state.orderingKey !== null) state.createdAt = toIso(clock.next(`${destinationOf(state)} ${state.orderingKey}`));
    return [{ state, options, body: Buffer.from(request.body) }];
  };
  const fresh = eachAt('deliveries', items, plan, offset).flat();
  const [first] = fresh;
  if (!first) return;

  // The workflow first, and it waits for its rows: rows with no workflow would be sent by nobody.
  const batchId = await runs.launch(BATCH_WORKFLOW, randomId('batch'), [{ ids: fresh.map(({ state }) => state.id) }], {
    staticSummary: `Batch of ${fresh.length} webhooks`,
    priority: priorityOf(claimantOf('webhook', first.state)),
  });
  await runs.intake?.rightOfWay.standAside();
  const added = await store.batches.admit(batchId, fresh);
  // Another send with one of these keys came between the look and the write.
  const raced = await findRepeats(store, keyed(items.filter(({ id }) => !added.has(id) && !repeats.has(id))));
  eachAt(
    'deliveries',
    items,
    ({ id }) => {
      if (raced.get(id)?.isConflict) throw idempotencyConflict(id);
    },
    offset,
  );
  await clock.passed();
}

/** A bulk retry and a replay go by the time of creation, so those with one ordering key each get a later one. */
export class OrderedClock {
  private readonly now = Date.now();
  private readonly times = new Map<string, number>();
  readonly start = toIso(this.now);

  next(key: string | undefined): number {
    if (key === undefined) return this.now;
    const time = (this.times.get(key) ?? this.now - 1) + 1;
    this.times.set(key, time);
    return time;
  }

  /** Resolves when whatever is sent next will be later than all of these. */
  async passed(): Promise<void> {
    const aheadMs = Math.max(0, ...this.times.values()) + 1 - Date.now();
    if (aheadMs > 0) await setTimeout(aheadMs);
  }
}
