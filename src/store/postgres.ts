import { PostgresDialect } from 'kysely';
import { Pool, TypeOverrides, types } from 'pg';
import { SECOND } from '../core/time';
import { createSql, type Database } from './database';

export function openPostgres(connectionString: string): Database {
  const numbers = new TypeOverrides();
  numbers.setTypeParser(types.builtins.INT8, Number);
  numbers.setTypeParser(types.builtins.NUMERIC, Number);
  const pool = new Pool({
    connectionString,
    types: numbers,
    max: 10,
    connectionTimeoutMillis: 5 * SECOND,
    keepAlive: true,
    keepAliveInitialDelayMillis: 10 * SECOND,
  });
  // A lost connection fails the query that is using it. Unheard, these events would also end the process.
  pool.on('error', () => {});
  pool.on('connect', (client) => client.on('error', () => {}));
  const sql = createSql(new PostgresDialect({ pool }));
  return { engine: 'postgres', sql, write: (work) => sql.transaction().execute(work) };
}
