import { sql } from 'kysely';
import { BUILT_IN_POLICIES } from '../../src/core/policies';
import { initial } from '../../src/store/migrations/001-initial';
import { openDatabase } from '../../src/store/store';
import { bodyOfSize } from './measure';

export const ENDPOINTS_IN_LOG = 20;

/** The id of the nth delivery of a batch: scattered, as real ones are. */
export function idInLog(batch: string, n: number): string {
  return `${batch}_${(n * 2_654_435_761) % 4_294_967_311}`;
}

/** An empty log as release 0.1.0 made it. */
export async function createFirstSchema(databaseUrl: string): Promise<void> {
  const database = await openDatabase(databaseUrl);
  const meta = [
    'create table meta (name text primary key, value text not null)',
    "insert into meta values ('schema', '1')",
  ];
  for (const statement of [...meta, ...initial(database.engine === 'postgres' ? 'bytea' : 'blob')])
    await sql.raw(statement).execute(database.sql);
  await database.sql.destroy();
}

/**
 * Writes `count` settled deliveries, a second apart and ending at `endAt`, straight into the log. One in 7 has failed
 * permanently, one in 11 is a submission, and they are spread over the endpoints ep0, ep1 and so on.
 */
export async function fillLog(databaseUrl: string, batch: string, count: number, endAt: number): Promise<void> {
  const database = await openDatabase(databaseUrl);
  const numbers = `with recursive numbers (n) as (select cast(1 as bigint) union all select n + 1 from numbers where n < ${count})`;
  const id = `'${batch}_' || ((n * 2654435761) % 4294967311)`;
  const time = `${endAt} - (${count} - n) * 1000`;
  const unlessFailed = (usual: string, failed: string) => `case when n % 7 = 0 then ${failed} else ${usual} end`;
  const body = `cast('${bodyOfSize(200)}' as ${database.engine === 'postgres' ? 'bytea' : 'blob'})`;
  const statements = [
    `insert into deliveries (id, kind, status, reason, url, endpoint_id, account, event_type, reference, policy, round,
       attempt_count, max_attempts, may_have_arrived, created_at, updated_at, revision)
     select ${id}, case when n % 11 = 0 then 'submission' else 'webhook' end,
       ${unlessFailed("'success'", "'permanently_failed'")}, ${unlessFailed('null', "'exhausted'")}, 'https://shop.example/hooks',
       'ep' || (n % ${ENDPOINTS_IN_LOG}), 'shop' || (n % ${ENDPOINTS_IN_LOG}), 'type' || (n % 3), 'order-' || n, 'standard', 1,
       1, 1, 0, ${time}, ${time}, 1 from numbers`,
    `insert into requests select ${id}, '${JSON.stringify({ policy: BUILT_IN_POLICIES.standard })}', ${body} from numbers`,
    `insert into attempts (delivery_id, round, number, url, started_at, duration_ms, status_code, may_have_arrived)
     select ${id}, 1, 1, 'https://shop.example/hooks', ${time}, 40, ${unlessFailed('200', '500')}, 0 from numbers`,
  ];
  if (database.engine === 'sqlite') await sql`pragma cache_size = -1000000`.execute(database.sql);
  for (const statement of statements) await sql.raw(`${numbers} ${statement}`).execute(database.sql);
  // What a database in use would have done by itself meanwhile.
  await sql
    .raw(database.engine === 'postgres' ? 'vacuum analyze' : 'pragma wal_checkpoint(truncate)')
    .execute(database.sql);
  await database.sql.destroy();
}
