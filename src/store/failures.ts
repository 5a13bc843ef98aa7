import type { DeliveryState, Reason } from '../core/delivery';
import type { Database } from './database';
import type { Row } from './tables';

/** The reasons that say something of the receiver, and not of a switch that the operator set. */
const RECEIVER_REASONS: Reason[] = ['exhausted', 'rejected', 'blocked_destination'];
const SAMPLE_SIZE = 20;

export interface UnreportedFailures {
  count: number;
  byReason: Partial<Record<Reason, number>>;
  /** The oldest few. */
  sample: Pick<Row<'failures'>, 'deliveryId' | 'round'>[];
}

/** Recent permanent failures of webhooks, and which endpoints the operator has been told are failing. */
export class Failures {
  constructor(private readonly database: Database) {}

  async add(destination: string, { id, round }: DeliveryState, reason: Reason): Promise<void> {
    await this.database.write((transaction) =>
      transaction
        .insertInto('failures')
        .values({ deliveryId: id, round, destination, reason, at: Date.now(), reported: 0 })
        .onConflict((conflict) => conflict.doNothing())
        .execute(),
    );
  }

  async unreported(destination: string, until: number): Promise<UnreportedFailures> {
    const rows = this.database.sql
      .selectFrom('failures')
      .where('destination', '=', destination)
      .where('reported', '=', 0)
      .where('at', '<=', until);
    const groups = await rows
      .select((row) => ['reason', row.fn.countAll<number>().as('count')])
      .groupBy('reason')
      .execute();
    return {
      count: groups.reduce((sum, { count }) => sum + count, 0),
      byReason: Object.fromEntries(groups.map(({ reason, count }) => [reason, count])),
      sample: await rows
        .select(['deliveryId', 'round'])
        .orderBy('at')
        .orderBy('deliveryId')
        .limit(SAMPLE_SIZE)
        .execute(),
    };
  }

  async markReported(destination: string, until: number): Promise<void> {
    const update = this.database.sql.updateTable('failures').set({ reported: 1 }).where('reported', '=', 0);
    await update.where('destination', '=', destination).where('at', '<=', until).execute();
  }

  /** The receiver's own failures after `since`. */
  async recent(destination: string, since: number): Promise<{ count: number; lastAt: number | null }> {
    return await this.database.sql
      .selectFrom('failures')
      .select(({ fn }) => [fn.countAll<number>().as('count'), fn.max<number | null>('at').as('lastAt')])
      .where('destination', '=', destination)
      .where('reported', 'in', [0, 1])
      .where('at', '>', since)
      .where('reason', 'in', RECEIVER_REASONS)
      .executeTakeFirstOrThrow();
  }

  condition(endpointId: string): Promise<Pick<Row<'endpoints'>, 'failingSince' | 'recoveredAt'> | undefined> {
    const query = this.database.sql.selectFrom('endpoints').select(['failingSince', 'recoveredAt']);
    return query.where('id', '=', endpointId).executeTakeFirst();
  }

  async setFailing(endpointId: string, failing: boolean, now: number): Promise<void> {
    const changes = failing ? { failingSince: now } : { failingSince: null, recoveredAt: now };
    await this.database.sql.updateTable('endpoints').set(changes).where('id', '=', endpointId).execute();
  }
}
