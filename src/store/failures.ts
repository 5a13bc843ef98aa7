import type { DeliveryState, Reason } from '../core/delivery';
import type { Database } from './database';
import type { Row } from './tables';

const SAMPLE_SIZE = 20;

export interface UnreportedFailures {
  count: number;
  byReason: Partial<Record<Reason, number>>;
  /** The oldest few. */
  sample: Pick<Row<'failures'>, 'deliveryId' | 'round'>[];
}

/** Recent permanent failures of webhooks, until the operator has been told of them. */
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
}
