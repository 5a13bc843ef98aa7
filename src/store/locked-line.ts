import type { Attempt, DeliveryState } from '../core/delivery';
import { DEFAULT_MAX_CONCURRENCY } from '../core/endpoint';
import {
  bottleneckOf,
  type Call,
  destinationOf,
  hasCall,
  type Pace,
  rankOf,
  roomToCall,
  type Stage,
  type Turn,
  turnOfCalled,
  waitingForAt,
} from '../core/line';
import type { Row, Sql } from './tables';

type Waiter = Pick<Row<'places'>, 'deliveryId' | 'stage' | 'rank' | 'dueAt'>;
const WAITER = ['deliveryId', 'stage', 'rank', 'dueAt'] as const;

/**
 * One destination's line, within a transaction that holds its lock. To rule out deadlocks, a transaction locks its
 * deliveries' rows first, and never one after a line.
 */
export class LockedLine {
  private readonly calls = new Map<string, Call>();
  private readonly now = Date.now();

  private constructor(
    private readonly transaction: Sql,
    private readonly line: Row<'lines'> & Pace,
  ) {}

  static async lock(transaction: Sql, destination: string): Promise<LockedLine> {
    const touchedAt = Date.now();
    const line = await transaction
      .insertInto('lines')
      .values({ destination, touchedAt })
      .onConflict((conflict) => conflict.column('destination').doUpdateSet({ touchedAt }))
      .returningAll()
      .executeTakeFirstOrThrow();
    // In a statement of its own, which sees what the lock's last holder wrote.
    const query = transaction.selectFrom('endpoints').select(['rateLimit', 'maxConcurrency']);
    const { rateLimit = null, maxConcurrency } = (await query.where('id', '=', destination).executeTakeFirst()) ?? {};
    return new LockedLine(transaction, {
      ...line,
      rateLimit,
      maxConcurrency: maxConcurrency ?? DEFAULT_MAX_CONCURRENCY,
    });
  }

  /** Gives a delivery the last place under its ordering key. */
  async joinKey(state: DeliveryState): Promise<Stage> {
    const last = await this.placesOfKey(state).select('position').orderBy('position', 'desc').executeTakeFirst();
    const stage = last ? 'behind' : 'head';
    const place = { ...this.placeOf(state), stage, position: (last?.position ?? 0) + 1 } as const;
    await this.transaction.insertInto('places').values(place).execute();
    return stage;
  }

  /** For a delivery that is due: gives it a place if it has none, and has it wait for a call. */
  async join(state: DeliveryState): Promise<Stage> {
    const { transaction } = this;
    const query = transaction.selectFrom('places').select('stage').where('deliveryId', '=', state.id);
    const had = (await query.executeTakeFirst())?.stage;
    const stage = had === 'behind' || had === 'blocked' ? 'blocked' : hasCall(had) ? 'called' : 'ready';
    if (stage === had) return stage;
    const place = { ...this.placeOf(state), stage } as const;
    await transaction
      .insertInto('places')
      .values(place)
      .onConflict((conflict) => conflict.column('deliveryId').doUpdateSet(place))
      .execute();
    return stage;
  }

  /** Joins, and says whether the delivery may send. */
  async takeTurn(state: DeliveryState, hasSlot: boolean): Promise<Turn> {
    const { line, now } = this;
    if ((await this.join(state)) === 'blocked') return { waitingFor: 'ordering' };
    const isCalled = (await this.call()).has(state.id);
    this.calls.delete(state.id);
    if (!isCalled) return { waitingFor: waitingForAt('ready', line, now) ?? line.bottleneck };
    const turn = turnOfCalled(line, now);
    if (!('sendAt' in turn)) return turn;
    if (!hasSlot) return { needsSlot: true };
    await this.setStage([state.id], 'sending');
    if (turn.isPaced) {
      await this.update({ lastStartAt: turn.sendAt });
      await this.call();
    }
    return turn;
  }

  /** Ends a delivery's turn or its wait. Until it settles, one with an ordering key keeps its place under that. */
  async leave(state: DeliveryState, keepsKey: boolean): Promise<void> {
    const { transaction } = this;
    if (!keepsKey) await transaction.deleteFrom('places').where('deliveryId', '=', state.id).execute();
    else await this.setStage([state.id], 'behind');
    if (!state.orderingKey) return;
    const first = await this.placesOfKey(state).select(['deliveryId', 'stage']).orderBy('position').executeTakeFirst();
    if (first?.stage === 'behind') await this.setStage([first.deliveryId], 'head');
    if (first?.stage === 'blocked') await this.setStage([first.deliveryId], 'ready');
  }

  /** Frees a time to start that was missed, unless a later one has been given out. */
  async giveBack(sendAt: number): Promise<void> {
    if (this.line.lastStartAt === sendAt) await this.update({ lastStartAt: 0 });
  }

  async hold(until: number): Promise<void> {
    if (until > this.line.heldUntil) await this.update({ heldUntil: until });
  }

  async release(): Promise<void> {
    await this.update({ heldUntil: 0, silentMs: 0 });
  }

  async noteAttempt({ error, durationMs }: Attempt): Promise<void> {
    const [before, silentMs] = [this.line.silentMs, error?.code === 'timeout' ? durationMs : 0];
    if (silentMs !== before) await this.update({ silentMs });
    // It has come back to life, and whoever is called may be asleep.
    if (before > 0 && silentMs === 0) await this.call(true);
  }

  /**
   * Has the first of the line stand called, as many as there is room for, and no others. Returns their ids. With
   * `afresh`, those who were called already are called again.
   */
  async call(afresh = false): Promise<Set<string>> {
    const { line, now } = this;
    const places = this.transaction.selectFrom('places').select(WAITER).where('destination', '=', line.destination);
    const holders = await places.where('stage', 'in', ['called', 'sending']).execute();
    const called = holders.filter(({ stage }) => stage === 'called');
    const sending = holders.length - called.length;
    const room = roomToCall(line, sending, now);
    const ready = await places
      .where('stage', '=', 'ready')
      .orderBy('rank')
      .orderBy('dueAt')
      .orderBy('deliveryId')
      .limit(room)
      .execute();
    const waiters = [...called, ...ready].sort(inOrder);
    const first = waiters.splice(0, room);
    const toCall = first.filter(({ stage }) => afresh || stage === 'ready').map(({ deliveryId }) => deliveryId);
    const toRecall = waiters.filter(({ stage }) => stage === 'called').map(({ deliveryId }) => deliveryId);
    await this.setStage(toCall, 'called');
    await this.setStage(toRecall, 'ready');
    for (const id of toCall) this.calls.set(id, { id, calledAt: now });
    for (const id of toRecall) this.calls.delete(id);

    const bottleneck = bottleneckOf(line, sending);
    if (bottleneck !== line.bottleneck) await this.update({ bottleneck });
    return new Set(first.map(({ deliveryId }) => deliveryId));
  }

  /** The calls that this transaction has written. They are to be signalled once it has committed. */
  newCalls(): Call[] {
    return [...this.calls.values()];
  }

  private placeOf(state: DeliveryState): Omit<Row<'places'>, 'stage' | 'calledAt' | 'position'> {
    const { id: deliveryId, orderingKey = null, nextAttemptAt, createdAt } = state;
    const dueAt = Date.parse(nextAttemptAt ?? createdAt);
    return { deliveryId, destination: this.line.destination, rank: rankOf(state), dueAt, orderingKey };
  }

  private placesOfKey({ orderingKey }: DeliveryState) {
    const places = this.transaction.selectFrom('places').where('destination', '=', this.line.destination);
    return places.where('orderingKey', '=', orderingKey).limit(1);
  }

  private async setStage(ids: string[], stage: Stage): Promise<void> {
    if (ids.length === 0) return;
    const changes = stage === 'called' ? { stage, calledAt: this.now } : { stage };
    await this.transaction.updateTable('places').set(changes).where('deliveryId', 'in', ids).execute();
  }

  private async update(changes: Partial<Row<'lines'>>): Promise<void> {
    Object.assign(this.line, changes);
    await this.transaction.updateTable('lines').set(changes).where('destination', '=', this.line.destination).execute();
  }
}

/** The lines of several destinations, locked in the same order by everybody. */
export class LockedLines {
  private constructor(private readonly lines: Map<string, LockedLine>) {}

  static async lock(transaction: Sql, destinations: string[]): Promise<LockedLines> {
    const lines = new Map<string, LockedLine>();
    for (const destination of [...new Set(destinations)].sort())
      lines.set(destination, await LockedLine.lock(transaction, destination));
    return new LockedLines(lines);
  }

  of(state: DeliveryState): LockedLine {
    return this.lines.get(destinationOf(state)) as LockedLine;
  }

  async call(): Promise<Call[]> {
    for (const line of this.lines.values()) await line.call();
    return [...this.lines.values()].flatMap((line) => line.newCalls());
  }
}

/** Of two that are due at once, one that has been called stays so. */
function inOrder(a: Waiter, b: Waiter): number {
  return a.rank - b.rank || a.dueAt - b.dueAt;
}
