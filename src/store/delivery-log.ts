import { type Attempt, type DeliveryState, isFinal } from '../core/delivery';
import { idempotencyConflict, notFound } from '../core/errors';
import type { Database } from './database';
import { fromAttempt, fromState, type RequestOptions, toState } from './delivery-rows';
import { countAttempt } from './endpoint-stats';

export interface StoredDelivery {
  state: DeliveryState;
  options: RequestOptions;
  /** When a submission's request began whose outcome is not in the log. */
  sendingSince: number | null;
}

/** The writes to the delivery log, each safe to repeat, and the reads that they need. */
export class DeliveryLog {
  constructor(private readonly database: Database) {}

  /** Returns false if the id is taken. */
  insert(state: DeliveryState, options: RequestOptions, body: Buffer): Promise<boolean> {
    return this.database.write(async (transaction) => {
      const inserted = await transaction
        .insertInto('deliveries')
        .values(fromState(state))
        .onConflict((conflict) => conflict.doNothing())
        .executeTakeFirst();
      if (!inserted.numInsertedOrUpdatedRows) return false;
      const request = { deliveryId: state.id, options: JSON.stringify(options), body };
      await transaction.insertInto('requests').values(request).execute();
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
    return row && { state: toState(row), options: JSON.parse(row.options), sendingSince: row.sendingSince };
  }

  async body(id: string): Promise<Buffer | undefined> {
    const query = this.database.sql.selectFrom('requests').select('body').where('deliveryId', '=', id);
    return (await query.executeTakeFirst())?.body;
  }

  /** Whether the log has this delivery already. Throws if it has the id with another body. */
  async holds(id: string, body: string): Promise<boolean> {
    const stored = await this.body(id);
    if (stored && stored.toString() !== body) throw idempotencyConflict(id);
    return stored !== undefined;
  }

  /**
   * Stores `next`, with the attempt that led to it, if the log holds the revision before. Returns the state that the log
   * holds afterwards, so a writer that was overtaken learns what it missed, and a repeat changes nothing.
   */
  record(next: DeliveryState, attempt?: Attempt): Promise<DeliveryState> {
    const { id, kind, endpointId, account, eventType, reference, policy, createdAt, ...changes } = fromState(next);
    return this.database.write(async (transaction) => {
      const { numUpdatedRows } = await transaction
        .updateTable('deliveries')
        .set({ ...changes, sendingSince: null, ...(isFinal(next) && { retriedRound: null }) })
        .where('id', '=', id)
        .where('revision', '=', next.revision - 1)
        .executeTakeFirst();
      if (!numUpdatedRows) {
        const stored = await transaction.selectFrom('deliveries').selectAll().where('id', '=', id).executeTakeFirst();
        if (!stored) throw notFound('delivery', id);
        return toState(stored);
      }
      if (attempt) {
        await transaction.insertInto('attempts').values(fromAttempt(id, attempt)).execute();
        if (endpointId) await countAttempt(transaction, endpointId, attempt, next.status === 'success');
      }
      return next;
    });
  }

  /** Sets or clears the mark of a request under way. Returns false if the delivery has changed since `state`. */
  markSending({ id, revision }: DeliveryState, sendingSince: number | null): Promise<boolean> {
    return this.database.write(async (transaction) => {
      const update = transaction.updateTable('deliveries').set({ sendingSince });
      return (await update.where('id', '=', id).where('revision', '=', revision).executeTakeFirst()).numUpdatedRows > 0;
    });
  }

  /** Notes that a retry of `seen` was accepted, so that reads show the new round before the workflow has written it. */
  async markRetried(seen: DeliveryState): Promise<void> {
    await this.database.write((transaction) =>
      transaction
        .updateTable('deliveries')
        .set({ retriedRound: seen.round })
        .where('id', '=', seen.id)
        .where('round', '=', seen.round)
        .where((row) => row.or([row('status', '=', seen.status), row('status', 'not in', ['success', 'cancelled'])]))
        .execute(),
    );
  }

  /** For a delivery whose workflow ended before it could act on that retry. */
  async unmarkRetried(id: string): Promise<void> {
    await this.database.sql.updateTable('deliveries').set({ retriedRound: null }).where('id', '=', id).execute();
  }
}
