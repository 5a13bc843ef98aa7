import { type Attempt, type DeliveryState, isSettled, type WaitingFor } from '../core/delivery';
import { type Call, destinationOf, type LineSummary, type Stage, type Turn, waitingForAt } from '../core/line';
import { toIso } from '../core/time';
import type { Database } from './database';
import { LockedLine } from './locked-line';
import type { Row, Sql } from './tables';

const WAITING: Stage[] = ['ready', 'called', 'blocked'];

/** The destinations' lines. A delivery leaves one through the log, together with the change that ends its wait. */
export class Lines {
  constructor(private readonly database: Database) {}

  /** Whether anybody is in the line, and whether the destination has asked for a pause. */
  async look(destination: string): Promise<{ stands: boolean; isHeld: boolean }> {
    const line = await this.database.sql
      .selectFrom('lines')
      .select(({ exists, selectFrom }) => [
        'heldUntil',
        exists(
          selectFrom('places')
            .select('stage')
            .where('places.destination', '=', destination)
            .where('stage', 'in', ['called', 'sending']),
        ).as('stands'),
      ])
      .where('destination', '=', destination)
      .executeTakeFirst();
    return { stands: Boolean(line?.stands), isHeld: (line?.heldUntil ?? 0) > Date.now() };
  }

  async stageOf(id: string): Promise<Stage | undefined> {
    const query = this.database.sql.selectFrom('places').select('stage').where('deliveryId', '=', id);
    return (await query.executeTakeFirst())?.stage;
  }

  /** There is no `turn` if the log has moved on from `state`. `missedAt` is a time to start that it came too late for. */
  takeTurn(state: DeliveryState, hasSlot: boolean, missedAt?: number): Promise<{ turn?: Turn; calls: Call[] }> {
    return this.database.write(async (transaction) => {
      const { numUpdatedRows } = await setHasPlace(transaction, state, true);
      if (!numUpdatedRows) return { calls: [] };
      const line = await LockedLine.lock(transaction, destinationOf(state));
      if (missedAt) await line.giveBack(missedAt);
      return { turn: await line.takeTurn(state, hasSlot), calls: line.newCalls() };
    });
  }

  /** Calls as many as there is room for, which as a rule is nobody new. */
  callNext(destination: string): Promise<Call[]> {
    return this.database.write(async (transaction) => {
      const line = await LockedLine.lock(transaction, destination);
      await line.call();
      return line.newCalls();
    });
  }

  /** The calls that stand, of those in these stages. */
  calls(destination: string, stages: Stage[] = ['called']): Promise<Call[]> {
    const query = this.database.sql.selectFrom('places').select(['deliveryId as id', 'calledAt']);
    return query.where('destination', '=', destination).where('stage', 'in', stages).execute();
  }

  /** The destinations that have a line, by name. */
  async standing(after: string, limit: number): Promise<string[]> {
    const lines = await this.database.sql
      .selectFrom('lines')
      .select('destination')
      .where('destination', '>', after)
      .where(({ exists, selectFrom }) =>
        exists(
          selectFrom('places')
            .select('stage')
            .whereRef('places.destination', '=', 'lines.destination')
            .where('stage', 'in', ['ready', 'called', 'sending']),
        ),
      )
      .orderBy('destination')
      .limit(limit)
      .execute();
    return lines.map(({ destination }) => destination);
  }

  /** Of one destination, or of every one where somebody waits. */
  async summaries(only?: string): Promise<Map<string, LineSummary>> {
    const { sql } = this.database;
    const now = Date.now();
    const waiters = sql
      .selectFrom('places')
      .select(({ fn }) => [
        'destination',
        fn.countAll<number>().as('all'),
        fn.countAll<number>().filterWhere('stage', '=', 'blocked').as('behindKey'),
        fn.min<number>('dueAt').as('oldest'),
      ])
      .where('stage', 'in', WAITING)
      .$if(only !== undefined, (query) => query.where('destination', '=', only ?? ''))
      .groupBy('destination');
    const rows = await sql
      .selectFrom('lines')
      .leftJoin(waiters.as('waiters'), 'waiters.destination', 'lines.destination')
      .select(['lines.destination', 'heldUntil', 'bottleneck', 'all', 'behindKey', 'oldest'])
      .where((row) => (only === undefined ? row('all', '>', 0) : row('lines.destination', '=', only)))
      .execute();
    return new Map(
      rows.map(({ destination, all, behindKey, oldest, ...line }) => {
        const length = (all ?? 0) - (behindKey ?? 0);
        const summary = {
          length,
          behindKey: behindKey ?? 0,
          oldestSince: oldest === null ? null : toIso(oldest),
          waitingFor: all ? waitingForAt(length > 0 ? 'ready' : 'blocked', line, now) : null,
          heldUntil: line.heldUntil > now ? toIso(line.heldUntil) : null,
        };
        return [destination, summary];
      }),
    );
  }
}

export const EMPTY_LINE: LineSummary = {
  length: 0,
  behindKey: 0,
  oldestSince: null,
  waitingFor: null,
  heldUntil: null,
};

/**
 * Moves a delivery's place as its new state demands. `attempt` is the one that led to that state, and its answer may
 * ask that the destination be held.
 */
export async function followChange(
  transaction: Sql,
  state: DeliveryState,
  { hasPlace, attempt, holdUntil }: { hasPlace: boolean; attempt?: Attempt; holdUntil?: number },
): Promise<Call[]> {
  const keepsKey = state.orderingKey !== null && !isSettled(state);
  const isDue = !attempt && state.nextAttemptAt !== null && Date.parse(state.nextAttemptAt) <= Date.now();
  const leaves = hasPlace && !isDue;
  const joinsKey = keepsKey && !hasPlace;
  if (!leaves && !joinsKey && !holdUntil) return [];

  if (joinsKey || (leaves && !keepsKey)) await setHasPlace(transaction, state, keepsKey);
  const line = await LockedLine.lock(transaction, destinationOf(state));
  if (holdUntil) await line.hold(holdUntil);
  if (joinsKey) await line.joinKey(state);
  if (leaves) await line.leave(state, keepsKey);
  await line.call(attempt && (await line.noteAttempt(attempt)));
  return line.newCalls();
}

/** What each of these deliveries waits for, of those that do. */
export async function waitsOf(sql: Sql, rows: Row<'deliveries'>[]): Promise<Map<string, WaitingFor | null>> {
  const ids = rows.filter(({ hasPlace }) => hasPlace).map(({ id }) => id);
  if (ids.length === 0) return new Map();
  const places = await sql
    .selectFrom('places')
    .innerJoin('lines', 'lines.destination', 'places.destination')
    .select(['deliveryId', 'stage', 'heldUntil', 'bottleneck'])
    .where('deliveryId', 'in', ids)
    .execute();
  return new Map(places.map((place) => [place.deliveryId, waitingForAt(place.stage, place, Date.now())]));
}

function setHasPlace(transaction: Sql, { id, revision }: DeliveryState, hasPlace: boolean) {
  const update = transaction.updateTable('deliveries').set({ hasPlace: hasPlace ? 1 : null });
  return update.where('id', '=', id).where('revision', '=', revision).executeTakeFirst();
}
