import { sql } from 'kysely';
import { type Attempt, type DeliveryState, isSettled } from '../core/delivery';
import { type Call, destinationOf } from '../core/line';
import type { RetryCondition } from '../core/transitions';
import type { Database } from './database';
import { fromAttempt, fromState, type RequestOptions, toPresentState, toState } from './delivery-rows';
import { countAttempt } from './endpoint-stats';
import { followChange } from './lines';
import { LockedLine } from './locked-line';
import type { Row, Sql } from './tables';

export interface StoredDelivery {
  state: DeliveryState;
  options: RequestOptions;
  /** `state` with the retry that has been accepted for it, if any. */
  present: DeliveryState;
  /** Where upkeep stands with announcing an end that no run will. */
  announcement: 'owed' | 'made' | null;
  hasPlace: boolean;
}

/** What is written together with a change of state. */
export interface Companions {
  /** The attempt that led to it. */
  attempt?: Attempt;
  /** Until when that attempt's answer holds the whole destination. */
  holdUntil?: number;
  options?: RequestOptions;
  owesAnnouncement?: boolean;
}

type ComparisonMark = 'compared_until' | 'orders_compared_until';

/** The writes to the delivery log, each safe to repeat, and the reads that they need. */
export class DeliveryLog {
  constructor(private readonly database: Database) {}

  /** Returns false if the id is taken. */
  insert(state: DeliveryState, options: RequestOptions, body: Buffer, attempt?: Attempt): Promise<boolean> {
    return this.database.write(async (transaction) => {
      const joinsKey = Boolean(state.orderingKey) && !isSettled(state);
      const inserted = await transaction
        .insertInto('deliveries')
        .values({ ...fromState(state), hasPlace: joinsKey ? 1 : null })
        .onConflict((conflict) => conflict.doNothing())
        .executeTakeFirst();
      if (!inserted.numInsertedOrUpdatedRows) return false;
      const request = { deliveryId: state.id, options: JSON.stringify(options), body };
      await transaction.insertInto('requests').values(request).execute();
      if (attempt) await addAttempt(transaction, state, attempt);
      if (joinsKey) await (await LockedLine.lock(transaction, destinationOf(state))).joinKey(state);
      return true;
    });
  }

  async find(id: string): Promise<StoredDelivery | undefined> {
    const row = await this.database.sql
      .selectFrom('deliveries')
      .innerJoin('requests', 'deliveryId', 'id')
      .selectAll('deliveries')
      .select('options')
      .where('id', '=', id)
      .executeTakeFirst();
    if (!row) return undefined;
    const announcement = row.announcementOwed === null ? null : row.announcementOwed ? 'owed' : 'made';
    const hasPlace = row.hasPlace === 1;
    return {
      state: toState(row),
      options: JSON.parse(row.options),
      present: toPresentState(row),
      announcement,
      hasPlace,
    };
  }

  async states(ids: string[]): Promise<Map<string, DeliveryState>> {
    if (ids.length === 0) return new Map();
    const rows = await this.database.sql.selectFrom('deliveries').selectAll().where('id', 'in', ids).execute();
    return new Map(rows.map((row) => [row.id, toState(row)]));
  }

  async body(id: string): Promise<Buffer | undefined> {
    const query = this.database.sql.selectFrom('requests').select('body').where('deliveryId', '=', id);
    return (await query.executeTakeFirst())?.body;
  }

  /**
   * Stores `next` if the log still stands where the writer saw it, with the same request under way or none, and returns
   * what it then holds, with the calls that follow in its line. A repeat, or a writer that was overtaken, changes nothing and gets undefined.
   */
  change(
    seen: Pick<DeliveryState, 'revision' | 'sendingSince'>,
    next: DeliveryState,
    { attempt, holdUntil, options, owesAnnouncement }: Companions = {},
  ): Promise<{ state: DeliveryState; calls: Call[] } | undefined> {
    const { id, kind, endpointId, account, eventType, reference, orderingKey, createdAt, mayHaveArrived, ...changes } =
      fromState(next);
    const mark = seen.sendingSince ? Date.parse(seen.sendingSince) : null;
    return this.database.write(async (transaction) => {
      const row = await transaction
        .updateTable('deliveries')
        // A doubt is for good, whatever the writer knew.
        .set({
          ...changes,
          ...(mayHaveArrived && { mayHaveArrived }),
          announcementOwed: owesAnnouncement ? 1 : null,
          lookAgainAt: null,
        })
        .where('id', '=', id)
        .where('revision', '=', seen.revision)
        .where('sendingSince', mark === null ? 'is' : '=', mark)
        .returningAll()
        .executeTakeFirst();
      if (!row) return undefined;
      await dropSpentRetry(transaction, row);
      if (attempt) await addAttempt(transaction, next, attempt);
      if (options) {
        const update = transaction.updateTable('requests').set({ options: JSON.stringify(options) });
        await update.where('deliveryId', '=', id).execute();
      }
      const state = toState(row);
      const cause = { hasPlace: row.hasPlace === 1, attempt, holdUntil };
      return { state, calls: state.revision === seen.revision ? [] : await followChange(transaction, state, cause) };
    });
  }

  /** Notes a retry that was accepted, so that reads show its round before the run has written it; or forgets it. */
  noteRetry(id: string, condition: RetryCondition | null): Promise<void> {
    return this.database.write(async (transaction) => {
      const update = transaction
        .updateTable('deliveries')
        .set({ pendingRetry: condition && JSON.stringify(condition) });
      const row = await update.where('id', '=', id).returningAll().executeTakeFirst();
      if (row) await dropSpentRetry(transaction, row);
    });
  }

  async noteAnnouncement({ id, revision }: DeliveryState, announcement: 'owed' | 'made'): Promise<void> {
    await this.database.sql
      .updateTable('deliveries')
      .set({ announcementOwed: Number(announcement === 'owed') })
      .where('id', '=', id)
      .where('revision', '=', revision)
      .execute();
  }

  async unannounced(limit: number): Promise<string[]> {
    // A literal, or the partial index would not apply.
    const query = this.database.sql.selectFrom('deliveries').select('id').where('announcementOwed', '=', sql.lit(1));
    return (await query.limit(limit).execute()).map(({ id }) => id);
  }

  /** Has upkeep pass over a delivery until `time`, unless it changes. */
  async lookAgainAt({ id, revision }: DeliveryState, time: number): Promise<void> {
    await this.database.write((transaction) => {
      const update = transaction.updateTable('deliveries').set({ lookAgainAt: time });
      return update.where('id', '=', id).where('revision', '=', revision).execute();
    });
  }

  /** How far the log has been compared with Temporal's runs. A restore takes it back with everything else. */
  async comparedUntil(mark: ComparisonMark): Promise<number> {
    const query = this.database.sql.selectFrom('meta').select('value').where('name', '=', mark);
    return Number((await query.executeTakeFirstOrThrow()).value);
  }

  async noteCompared(mark: ComparisonMark, from: number, until: number): Promise<void> {
    const update = this.database.sql.updateTable('meta').set({ value: String(until) });
    await update.where('name', '=', mark).where('value', '=', String(from)).execute();
  }
}

async function addAttempt(transaction: Sql, state: DeliveryState, attempt: Attempt): Promise<void> {
  const row = fromAttempt(state.id, attempt);
  await transaction
    .insertInto('attempts')
    .values(row)
    // An answer that comes late takes the place of the entry that gave it up for lost.
    .onConflict((conflict) => conflict.columns(['deliveryId', 'round', 'number']).doUpdateSet(row))
    .execute();
  if (state.endpointId) await countAttempt(transaction, state.endpointId, attempt, state.status === 'success');
}

/** A retry that has taken effect, or lapsed, must not show again when a later state happens to meet its condition. */
async function dropSpentRetry(transaction: Sql, row: Row<'deliveries'>): Promise<void> {
  if (row.pendingRetry === null || toPresentState(row).round > row.round) return;
  await transaction.updateTable('deliveries').set({ pendingRetry: null }).where('id', '=', row.id).execute();
}
