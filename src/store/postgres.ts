import type { Socket } from 'node:net';
import { PostgresDialect, PostgresDriver } from 'kysely';
import { type Client, Pool, TypeOverrides, types } from 'pg';
import { PostriderError } from '../core/errors';
import { SECOND } from '../core/time';
import { createSql, type Database, diskFault } from './database';
import type { Sql } from './tables';

/** How long the server has to report its own timeout, before we take the connection for dead. */
const GRACE_MS = 2 * SECOND;
const DISK_FULL = '53100';
const LOCK_TIMEOUT = '55P03';

export function openPostgres(connectionString: string, queryTimeoutMs?: number): Database {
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
  if (queryTimeoutMs) pool.on('connect', (client) => limitWaits(client as Client, queryTimeoutMs));
  const dialect = new PostgresDialect({ pool });
  dialect.createDriver = () => new CauseKeepingDriver({ pool });
  const sql = createSql(dialect);
  async function write<T>(work: (transaction: Sql) => Promise<T>, triesLeft = 2): Promise<T> {
    try {
      return await sql.transaction().execute(work);
    } catch (error) {
      const { code } = error as { code?: string };
      if (code === LOCK_TIMEOUT && triesLeft > 0) return write(work, triesLeft - 1);
      throw code === DISK_FULL ? diskFault(error) : error;
    }
  }
  return { engine: 'postgres', sql, write };
}

function limitWaits(client: Client, timeoutMs: number): void {
  // Not pg's query_timeout, which leaves the connection open: the rollback would wait again, or the pool reuse it.
  const socket = client.connection.stream as Socket;
  socket.setTimeout(timeoutMs + GRACE_MS, () =>
    socket.destroy(new PostriderError('database_unavailable', 'The database did not answer in time. Try again.')),
  );
  // The server may never learn that we left, so it has limits too: an abandoned transaction loses its locks. Those who
  // wait for them give up sooner and try again, or each of a frozen process's connections would hold them in its turn.
  // These are not startup parameters, which connection poolers refuse.
  const limits = `set statement_timeout = ${Math.ceil(timeoutMs)};
    set lock_timeout = ${Math.ceil(timeoutMs * 0.4)};
    set idle_in_transaction_session_timeout = ${Math.ceil(timeoutMs / 2)}`;
  // Priced as on a spinning disk, a few hundred look-ups would become a scan of the whole log.
  client.query(`${limits}; set random_page_cost = 1.1`).catch((error) => socket.destroy(error));
}

/** A rollback fails on a lost connection, which Kysely then discards. Its error must not hide the first one. */
class CauseKeepingDriver extends PostgresDriver {
  override async rollbackTransaction(...args: Parameters<PostgresDriver['rollbackTransaction']>): Promise<void> {
    await super.rollbackTransaction(...args).catch(() => {});
  }
}
