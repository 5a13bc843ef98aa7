import type { Database } from './database';
import { insertDeliveries, type NewDelivery } from './delivery-writes';
import { overRows } from './sets';

/** The rows that a batch owns. It sends one only under a claim, and a run takes one over only when it has none. */
export class Batches {
  constructor(private readonly database: Database) {}

  /** Writes all the deliveries in one transaction, and returns the ids that were free. */
  admit(batchId: string, deliveries: NewDelivery[]): Promise<Set<string>> {
    return this.database.write((transaction) => insertDeliveries(transaction, deliveries, batchId));
  }

  /** Returns the ids that the batch still owns, with no attempt made. An `until` of null gives a claim up. */
  async claim(batchId: string, claims: { id: string; until: number | null }[]): Promise<Set<string>> {
    if (claims.length === 0) return new Set();
    const given = claims.map(({ id, until }) => ({ id, until, batchId }));
    const claimed = await this.database.write((transaction) =>
      overRows<(typeof given)[number], { id: string }>(
        transaction,
        { id: 'text', until: 'bigint', batchId: 'text' },
        given,
        (values) => `
          with given (claimed_id, claim_end, claimant) as (${values})
          update deliveries set claimed_until = claim_end from given
          where id = claimed_id and batch_id = claimant and taken_at is null and revision = 0
          returning id`,
      ),
    );
    return new Set(claimed.map(({ id }) => id));
  }

  /** Gives a delivery to the run that began at `runStart`. Returns false while its batch has a claim on it. */
  takeOver(id: string, runStart: number): Promise<boolean> {
    return this.database.write(async (transaction) => {
      const { numUpdatedRows } = await transaction
        .updateTable('deliveries')
        .set((row) => ({ takenAt: row.fn.coalesce('takenAt', row.val(runStart)) }))
        .where('id', '=', id)
        .where((row) => row.or([row('claimedUntil', 'is', null), row('claimedUntil', '<', Date.now())]))
        .executeTakeFirst();
      return numUpdatedRows > 0;
    });
  }
}
