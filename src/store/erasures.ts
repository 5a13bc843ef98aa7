import { sql } from 'kysely';
import { type ErasureScope, tombstoneOf } from '../core/erasure';
import type { Call } from '../core/line';
import { afterRefusal } from '../core/transitions';
import type { Database } from './database';
import { toState } from './delivery-rows';
import { followChanges } from './lines';
import { insertRows, overIds } from './sets';
import type { Row } from './tables';
import { addTombstones, type Erasable, erasedAmong } from './tombstones';

/** Where a delivery, an event or a job has its rows. The rest go with those of `deliveries`. */
const HOMES = { deliveries: 'id', failures: 'delivery_id', events: 'id', jobs: 'id' };

export class Erasures {
  constructor(private readonly database: Database) {}

  /** From now on, nothing in the scope that was accepted by `at` is admitted or attempted. */
  begin({ account, reference }: ErasureScope, at: number): Promise<void> {
    return this.database.write(async (transaction) => {
      await addTombstones(transaction, [tombstoneOf(account, reference)], at);
      if (reference !== undefined) return;
      await transaction.deleteFrom('tokens').where('account', '=', account).execute();
      await transaction.deleteFrom('endpoints').where('account', '=', account).execute();
    });
  }

  among(items: Erasable[]): Promise<Set<string>> {
    return erasedAmong(this.database.sql, items);
  }

  async covers(item: Erasable): Promise<boolean> {
    return (await this.among([item])).size > 0;
  }

  /** Puts tombstones in the place of deliveries, events or jobs. Returns the calls that follow in their lines. */
  erase(ids: string[]): Promise<Call[]> {
    return this.database.write(async (transaction) => {
      const locking = (list: string) => `update deliveries set revision = revision where id in ${list} returning *`;
      const leaving = (await overIds<Row<'deliveries'>>(transaction, ids, locking))
        .filter(({ hasPlace }) => hasPlace)
        .map((row) => ({ state: afterRefusal(toState(row), 'erased', Date.now()), hasPlace: true }));
      const calls = await followChanges(transaction, leaving);
      for (const [table, column] of Object.entries(HOMES))
        await overIds(transaction, ids, (list) => `delete from ${table} where ${column} in ${list}`);
      await addTombstones(transaction, ids);
      return calls;
    });
  }

  /** Notes workflows whose histories are to be deleted. */
  async doom(workflowIds: string[]): Promise<void> {
    const rows = workflowIds.toSorted().map((workflowId) => ({ workflowId }));
    await this.database.write((transaction) =>
      insertRows(transaction, 'doomed_runs', { workflowId: 'text' }, rows, 'on conflict do nothing'),
    );
  }

  async doomed(after: string, limit: number): Promise<string[]> {
    const query = this.database.sql.selectFrom('doomedRuns').selectAll().where('workflowId', '>', after);
    return (await query.orderBy('workflowId').limit(limit).execute()).map(({ workflowId }) => workflowId);
  }

  async noteGone(workflowIds: string[]): Promise<void> {
    await overIds(this.database.sql, workflowIds, (list) => `delete from doomed_runs where workflow_id in ${list}`);
  }

  /** SQLite's write-ahead log keeps old pages until they happen to be overwritten. */
  async scrub(): Promise<void> {
    if (this.database.engine === 'sqlite') await sql`pragma wal_checkpoint(truncate)`.execute(this.database.sql);
  }
}
