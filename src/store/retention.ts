import { DAY, HOUR } from '../core/time';
import type { Database } from './database';

/** Longer than the longest gap between two reports. */
const KEEP_FAILURES_MS = 2 * DAY;
/** A yearly review must find a whole year. */
const KEEP_AUDIT_MS = 400 * DAY;

/** Deletes what is past its time. */
export class Retention {
  constructor(private readonly database: Database) {}

  /** Deletes deliveries with their bodies and attempts, sparing any that has changed since `cutoff`. */
  async deleteDeliveries(ids: string[], cutoff: number): Promise<number> {
    if (ids.length === 0) return 0;
    const deletion = this.database.sql.deleteFrom('deliveries').where('id', 'in', ids).where('updatedAt', '<', cutoff);
    return Number((await deletion.executeTakeFirst()).numDeletedRows);
  }

  /** Deletes some of the events from before `cutoff`, and returns whether there may be more. */
  async deleteEvents(cutoff: number, limit: number): Promise<boolean> {
    const { sql } = this.database;
    const oldest = sql.selectFrom('events').select('id').where('createdAt', '<', cutoff).limit(limit);
    return (await sql.deleteFrom('events').where('id', 'in', oldest).executeTakeFirst()).numDeletedRows >= limit;
  }

  async deleteLeftovers(cutoff: number): Promise<void> {
    const { sql } = this.database;
    const now = Date.now();
    await sql
      .deleteFrom('endpointStats')
      .where('hour', '<', Math.min(cutoff, now - DAY))
      .execute();
    await sql
      .deleteFrom('failures')
      .where('at', '<', now - KEEP_FAILURES_MS)
      .execute();
    await sql
      .deleteFrom('lines')
      // Longer than a hold, or the gap of the slowest rate limit.
      .where('touchedAt', '<', now - HOUR)
      .where(({ not, exists, selectFrom }) =>
        not(exists(selectFrom('places').select('stage').whereRef('places.destination', '=', 'lines.destination'))),
      )
      .execute();
    await sql
      .deleteFrom('jobs')
      .where('createdAt', '<', Math.min(cutoff, now - 30 * DAY))
      .execute();
    await sql
      .deleteFrom('audit')
      .where('createdAt', '<', Math.min(cutoff, now - KEEP_AUDIT_MS))
      .execute();
    await sql.deleteFrom('tokens').where('expiresAt', '<', now).execute();
  }
}
