import { sql } from 'kysely';
import type { Attempt, DeliveryState } from '../core/delivery';
import type { Call } from '../core/line';
import type { RetryCondition } from '../core/transitions';
import type { Database } from './database';
import { batchOf, type RequestOptions, toPresentState, toState } from './delivery-rows';
import { addMissingAttempt, type Change, changeDeliveries, dropSpentRetry, insertDeliveries } from './delivery-writes';
import { overIds } from './sets';
import type { Row } from './tables';

export interface StoredDelivery {
  state: DeliveryState;
  options: RequestOptions;
  /** `state` with the retry that has been accepted for it, if any. */
  present: DeliveryState;
  /** Where upkeep stands with announcing an end that no run will. */
  announcement: 'owed' | 'made' | null;
  hasPlace: boolean;
  /** The batch that owns it, while it has no run of its own. */
  batchId: string | null;
  /** When the run began that took it over from a batch. */
  takenAt: number | null;
}

type ComparisonMark = 'compared_until' | 'orders_compared_until';

/** The writes to the delivery log, each safe to repeat, and the reads that they need. */
export class DeliveryLog {
  constructor(private readonly database: Database) {}

  /** Returns false if the id is taken. */
  async insert(state: DeliveryState, options: RequestOptions, body: Buffer, attempt?: Attempt): Promise<boolean> {
    const deliveries = [{ state, options, body, attempt }];
    return (await this.database.write((transaction) => insertDeliveries(transaction, deliveries))).size > 0;
  }

  async find(id: string): Promise<StoredDelivery | undefined> {
    return (await this.findAll([id])).get(id);
  }

  async findAll(ids: string[]): Promise<Map<string, StoredDelivery>> {
    const rows = await overIds<Row<'deliveries'> & { options: string }>(
      this.database.sql,
      ids,
      (list) => `select deliveries.*, options from deliveries join requests on delivery_id = id where id in ${list}`,
    );
    // A batch's deliveries mostly have the same options.
    const parsed = new Map<string, RequestOptions>();
    const toStored = (row: (typeof rows)[number]): StoredDelivery => {
      const state = toState(row);
      const options = parsed.get(row.options) ?? JSON.parse(row.options);
      parsed.set(row.options, options);
      const announcement = row.announcementOwed === null ? null : row.announcementOwed ? 'owed' : 'made';
      const present = row.pendingRetry === null ? state : toPresentState(row);
      return {
        state,
        options,
        present,
        announcement,
        hasPlace: row.hasPlace === 1,
        batchId: batchOf(row),
        takenAt: row.takenAt,
      };
    };
    return new Map(rows.map((row) => [row.id, toStored(row)]));
  }

  async revisions(ids: string[]): Promise<Map<string, number>> {
    const select = (list: string) => `select id, revision from deliveries where id in ${list}`;
    const rows = await overIds<{ id: string; revision: number }>(this.database.sql, ids, select);
    return new Map(rows.map(({ id, revision }) => [id, revision]));
  }

  async body(id: string): Promise<Buffer | undefined> {
    return (await this.bodies([id])).get(id);
  }

  async bodies(ids: string[]): Promise<Map<string, Buffer>> {
    const select = (list: string) => `select delivery_id as id, body from requests where delivery_id in ${list}`;
    const rows = await overIds<{ id: string; body: Buffer }>(this.database.sql, ids, select);
    return new Map(rows.map(({ id, body }) => [id, body]));
  }

  /**
   * Stores each change if the log still stands where its writer saw it, with the same request under way or none. A
   * repeat, or a writer that was overtaken, changes nothing and is not among the `states`.
   */
  change(changes: Change[]): Promise<{ states: Map<string, DeliveryState>; calls: Call[] }> {
    return this.database.write((transaction) => changeDeliveries(transaction, changes));
  }

  /** For an attempt that changes no state, as when a cancel has overtaken it. */
  addMissingAttempt(state: DeliveryState, attempt: Attempt): Promise<void> {
    return this.database.write((transaction) => addMissingAttempt(transaction, state, attempt));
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

  /** Notes a cancel that was accepted, so that a read can say that it waits for an attempt. */
  async noteCancel(id: string): Promise<void> {
    await this.database.write((transaction) =>
      transaction
        .updateTable('deliveries')
        .set((row) => ({ cancelAskedIn: row.ref('round') }))
        .where('id', '=', id)
        .execute(),
    );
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
