import { sql } from 'kysely';
import { PostriderError } from '../core/errors';
import { HOUR, MINUTE } from '../core/time';
import type { Database } from './database';
import { initial } from './migrations/001-initial';
import { endpointOwners } from './migrations/002-endpoint-owners';
import { doubtAndAgreement } from './migrations/003-doubt-and-agreement';
import { lines } from './migrations/004-lines';
import { jobs } from './migrations/005-jobs';
import { eventsAndBatches } from './migrations/006-events-and-batches';
import { merchants } from './migrations/007-merchants';
import { operating } from './migrations/008-operating';
import type { Sql } from './tables';

/** A released migration never changes. Add the next one at the end. */
const MIGRATIONS = [initial, endpointOwners, doubtAndAgreement, lines, jobs, eventsAndBatches, merchants, operating];

/** "post" in ASCII: any number would do that other programs are unlikely to lock. */
const POSTGRES_LOCK = 0x706f7374;

/** Brings the schema up to date in one transaction. Of two processes that start at once, the second waits. */
export async function migrate({ engine, sql: connection, write }: Database): Promise<void> {
  if (engine === 'sqlite') await sql.raw(`pragma busy_timeout = ${HOUR}`).execute(connection);
  await write(async (transaction) => {
    if (engine === 'postgres') {
      // A role or a pooler may bring limits of its own. A process that vanishes here must not keep the lock.
      await sql`set local statement_timeout = 0`.execute(transaction);
      await sql`set local lock_timeout = 0`.execute(transaction);
      await sql.raw(`set local idle_in_transaction_session_timeout = ${MINUTE}`).execute(transaction);
      await sql`select pg_advisory_xact_lock(${POSTGRES_LOCK})`.execute(transaction);
    }
    await sql`create table if not exists meta (name text primary key, value text not null)`.execute(transaction);
    const version = await assertKnownSchema(transaction);
    const bytes = engine === 'postgres' ? 'bytea' : 'blob';
    for (const statement of MIGRATIONS.slice(version).flatMap((migration) => migration(bytes))) {
      await sql.raw(statement).execute(transaction);
    }
    const value = String(MIGRATIONS.length);
    await transaction
      .insertInto('meta')
      .values({ name: 'schema', value })
      .onConflict((conflict) => conflict.column('name').doUpdateSet({ value }))
      .execute();
  });
}

/** Returns the schema's version, unless that is newer than this release. */
export async function assertKnownSchema(connection: Sql): Promise<number> {
  const stored = await connection.selectFrom('meta').select('value').where('name', '=', 'schema').executeTakeFirst();
  const version = Number(stored?.value ?? 0);
  if (version <= MIGRATIONS.length) return version;
  const message = `The database has schema ${version}, and this Postrider knows up to ${MIGRATIONS.length}. Upgrade Postrider.`;
  throw new PostriderError('invalid_settings', message);
}
