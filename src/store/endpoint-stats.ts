import type { Attempt, DeliveryState } from '../core/delivery';
import type { AttemptCounts } from '../core/endpoint';
import { HOUR, toIso } from '../core/time';
import type { Database } from './database';
import { type Columns, namesOf, overRows } from './sets';
import type { Row, Sql } from './tables';

/** PostgreSQL holds a row's lock until the commit, so one row would cap a busy endpoint at the disk's sync rate. */
const SHARDS = 8;

const NO_ATTEMPTS: AttemptCounts = { successes: 0, failures: 0, meanDurationMs: null };

function hourOf(time: number): number {
  return time - (time % HOUR);
}

const COUNT_COLUMNS = {
  ...{ endpointId: 'text', hour: 'bigint', shard: 'integer', successes: 'integer', failures: 'integer' },
  ...{ durationMs: 'bigint', lastSuccessAt: 'bigint' },
} satisfies Columns<Row<'endpointStats'>>;

/** Adds attempts to their endpoints' hours, unless those have been deleted. */
export async function countAttempts(
  transaction: Sql,
  ended: { state: DeliveryState; attempt: Attempt }[],
): Promise<void> {
  // Sets keep to a shard of their own, since each holds many rows for a while.
  const shard = ended.length > 1 ? SHARDS : Date.now() % SHARDS;
  const counts = new Map<string, Row<'endpointStats'>>();
  for (const {
    state: { endpointId, status },
    attempt,
  } of ended) {
    if (endpointId === null) continue;
    const endedAt = Date.parse(attempt.startedAt) + attempt.durationMs;
    const hour = hourOf(endedAt);
    const key = `${endpointId} ${hour}`;
    const count = counts.get(key) ?? {
      endpointId,
      hour,
      shard,
      successes: 0,
      failures: 0,
      durationMs: 0,
      lastSuccessAt: 0,
    };
    counts.set(key, count);
    count[status === 'success' ? 'successes' : 'failures']++;
    count.durationMs += attempt.durationMs;
    if (status === 'success') count.lastSuccessAt = Math.max(count.lastSuccessAt, endedAt);
  }
  // In one order everywhere, so that two transactions cannot deadlock.
  const rows = [...counts].sort(([a], [b]) => (a < b ? -1 : 1)).map(([, count]) => count);
  const names = namesOf(COUNT_COLUMNS);
  await overRows(
    transaction,
    COUNT_COLUMNS,
    rows,
    (values) => `
    with given (${names}) as (${values})
    insert into endpoint_stats (${names})
    select * from given where exists (select 1 from endpoints where id = given.endpoint_id)
    on conflict (endpoint_id, hour, shard) do update set
      successes = endpoint_stats.successes + excluded.successes,
      failures = endpoint_stats.failures + excluded.failures,
      duration_ms = endpoint_stats.duration_ms + excluded.duration_ms,
      last_success_at = case when excluded.last_success_at > endpoint_stats.last_success_at
        then excluded.last_success_at else endpoint_stats.last_success_at end`,
  );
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
