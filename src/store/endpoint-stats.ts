import { sql } from 'kysely';
import type { Attempt } from '../core/delivery';
import type { AttemptCounts } from '../core/endpoint';
import { HOUR, toIso } from '../core/time';
import type { Database } from './database';
import type { Sql } from './tables';

/** PostgreSQL holds a row's lock until the commit, so one row would cap a busy endpoint at the disk's sync rate. */
const SHARDS = 8;

const NO_ATTEMPTS: AttemptCounts = { successes: 0, failures: 0, meanDurationMs: null };

function hourOf(time: number): number {
  return time - (time % HOUR);
}

/** Adds an attempt to its endpoint's hour, unless the endpoint has been deleted. */
export async function countAttempt(
  transaction: Sql,
  endpointId: string,
  attempt: Attempt,
  success: boolean,
): Promise<void> {
  const endedAt = Date.parse(attempt.startedAt) + attempt.durationMs;
  await sql`
    insert into endpoint_stats (endpoint_id, hour, shard, successes, failures, duration_ms, last_success_at)
    select id, ${hourOf(endedAt)}, ${endedAt % SHARDS}, ${Number(success)}, ${Number(!success)},
      ${attempt.durationMs}, ${success ? endedAt : 0}
    from endpoints where id = ${endpointId}
    on conflict (endpoint_id, hour, shard) do update set
      successes = endpoint_stats.successes + excluded.successes,
      failures = endpoint_stats.failures + excluded.failures,
      duration_ms = endpoint_stats.duration_ms + excluded.duration_ms,
      last_success_at = case when excluded.last_success_at > endpoint_stats.last_success_at
        then excluded.last_success_at else endpoint_stats.last_success_at end
  `.execute(transaction);
}

export class EndpointStats {
  constructor(private readonly database: Database) {}

  /** One entry for each of the last `hours` hours, oldest first. */
  async byHour(endpointId: string, hours: number): Promise<(AttemptCounts & { at: string })[]> {
    const first = firstOfLast(hours);
    const counts = await this.totals('hour', [endpointId], first);
    return Array.from({ length: hours }, (_, index) => first + index * HOUR).map((hour) => ({
      at: toIso(hour),
      ...(counts.get(hour) ?? NO_ATTEMPTS),
    }));
  }

  /** The endpoints, each with its totals of the last 24 hours as `health`. */
  async withHealth<T extends { id: string }>(endpoints: T[]): Promise<(T & { health: AttemptCounts })[]> {
    if (endpoints.length === 0) return [];
    const ids = endpoints.map(({ id }) => id);
    const counts = await this.totals('endpointId', ids, firstOfLast(24));
    return endpoints.map((endpoint) => ({ ...endpoint, health: counts.get(endpoint.id) ?? NO_ATTEMPTS }));
  }

  async succeededAfter(endpointId: string, time: number): Promise<boolean> {
    const row = await this.database.sql
      .selectFrom('endpointStats')
      .select('hour')
      .where('endpointId', '=', endpointId)
      .where('hour', '>=', hourOf(time))
      .where('lastSuccessAt', '>', time)
      .limit(1)
      .executeTakeFirst();
    return row !== undefined;
  }

  private async totals(
    group: 'hour' | 'endpointId',
    endpointIds: string[],
    since: number,
  ): Promise<Map<string | number, AttemptCounts>> {
    const rows = await this.database.sql
      .selectFrom('endpointStats')
      .select(({ fn, ref }) => [
        ref(group).as('key'),
        fn.sum<number>('successes').as('successes'),
        fn.sum<number>('failures').as('failures'),
        fn.sum<number>('durationMs').as('durationMs'),
      ])
      .where('endpointId', 'in', endpointIds)
      .where('hour', '>=', since)
      .groupBy(group)
      .execute();
    return new Map(
      rows.map(({ key, successes, failures, durationMs }) => [
        key,
        { successes, failures, meanDurationMs: Math.round(durationMs / (successes + failures)) },
      ]),
    );
  }
}

function firstOfLast(hours: number): number {
  return hourOf(Date.now()) - (hours - 1) * HOUR;
}
