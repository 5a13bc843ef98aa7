import { type Attempt, type DeliveryState, isSettled, type WaitingFor } from '../core/delivery';
import { type Call, destinationOf, type LineSummary, type Stage, type Turn, waitingForAt } from '../core/line';
import { toIso } from '../core/time';
import type { Database } from './database';
import { LockedLine, LockedLines } from './locked-line';
import { overIds } from './sets';
import type { Row, Sql } from './tables';

const WAITING: Stage[] = ['ready', 'called', 'blocked'];

export interface Look {
  /** Somebody is in the line. */
  stands: boolean;
  /** The first of those in it who have yet to be called. */
  next?: { id: string; dueAt: number };
  /** Its last request timed out. */
  isSilent: boolean;
  /** The destination has asked for a pause. */
  isHeld: boolean;
}

const IDLE: Look = { stands: false, isSilent: false, isHeld: false };

/** The destinations' lines. A delivery leaves one through the log, together with the change that ends its wait. */
export class Lines {
  constructor(private readonly database: Database) {}

  async look(destination: string): Promise<Look> {
    return (await this.lookAll([destination])).get(destination) ?? IDLE;
  }

  /** Leaves out destinations that have never had a line. */
  async lookAll(destinations: string[]): Promise<Map<string, Look>> {
    const places = 'from places where places.destination = lines.destination';
    const lines = await overIds<Row<'lines'> & { stands: unknown; nextId: string | null; dueAt: number }>(
      this.database.sql,
      destinations,
      (list) => `select lines.destination, held_until, silent_ms, head.delivery_id as next_id, head.due_at,
          exists (select 1 ${places} and stage in ('called', 'sending')) as stands
        from lines left join places as head
          on head.delivery_id = (select delivery_id ${places} and stage = 'ready' order by rank, due_at, delivery_id limit 1)
        where lines.destination in ${list}`,
    );
    return new Map(
      lines.map(({ destination, heldUntil, silentMs, stands, nextId, dueAt }) => [
        destination,
        {
          stands: Boolean(stands),
          next: nextId === null ? undefined : { id: nextId, dueAt },
          isSilent: silentMs > 0,
          isHeld: heldUntil > Date.now(),
        },
      ]),
    );
  }

  async stageOf(id: string): Promise<Stage | undefined> {
    return (await this.stagesOf([id])).get(id);
  }

  async stagesOf(ids: string[]): Promise<Map<string, Stage>> {
    const select = (list: string) => `select delivery_id as id, stage from places where delivery_id in ${list}`;
    const places = await overIds<{ id: string; stage: Stage }>(this.database.sql, ids, select);
    return new Map(places.map(({ id, stage }) => [id, stage]));
  }

  /** Puts deliveries that their batch still owns in line. */
  park(states: DeliveryState[]): Promise<Call[]> {
    return this.database.write(async (transaction) => {
      const owned = await overIds<{ id: string }>(
        transaction,
        states.map(({ id }) => id),
        (list) => `update deliveries set has_place = 1, claimed_until = null
          where id in ${list} and taken_at is null and revision = 0 returning id`,
      );
      const ids = new Set(owned.map(({ id }) => id));
      const joining = states.filter(({ id }) => ids.has(id));
      const lines = await LockedLines.lock(transaction, joining.map(destinationOf));
      for (const state of joining) await lines.of(state).join(state);
      return lines.call();
    });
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
 * Moves deliveries' places as their new states demand. `attempt` is the one that led to such a state, and its answer may
 * ask that the destination be held.
 */
export async function followChanges(
  transaction: Sql,
  changes: { state: DeliveryState; hasPlace: boolean; attempt?: Attempt; holdUntil?: number }[],
): Promise<Call[]> {
  const moves = changes.flatMap(({ state, hasPlace, attempt, holdUntil }) => {
    const keepsKey = state.orderingKey !== null && !isSettled(state);
    const isDue = !attempt && state.nextAttemptAt !== null && Date.parse(state.nextAttemptAt) <= Date.now();
    const [leaves, joinsKey] = [hasPlace && !isDue, keepsKey && !hasPlace];
    return leaves || joinsKey || holdUntil ? [{ state, attempt, holdUntil, keepsKey, leaves, joinsKey }] : [];
  });
  const lines = await LockedLines.lock(
    transaction,
    moves.map(({ state }) => destinationOf(state)),
  );
  for (const { state, attempt, holdUntil, keepsKey, leaves, joinsKey } of moves) {
    const line = lines.of(state);
    if (joinsKey || (leaves && !keepsKey)) await setHasPlace(transaction, state, keepsKey);
    if (holdUntil) await line.hold(holdUntil);
    if (joinsKey) await line.joinKey(state);
    if (leaves) await line.leave(state, keepsKey);
    if (attempt) await line.noteAttempt(attempt);
  }
  return lines.call();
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
