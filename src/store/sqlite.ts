import { closeSync, mkdirSync, openSync } from 'node:fs';
import { dirname } from 'node:path';
import { setImmediate, setTimeout } from 'node:timers/promises';
import Sqlite from 'better-sqlite3';
import { CompiledQuery, type DatabaseConnection, SqliteDialect, SqliteDriver } from 'kysely';
import { LRUCache } from 'lru-cache';
import { createSql, type Database, diskFault, type Write } from './database';
import type { Sql } from './tables';

const MAX_WRITES_PER_COMMIT = 100;

export async function openSqlite(file: string): Promise<Database> {
  mkdirSync(dirname(file), { recursive: true });
  // The log holds users' payloads. SQLite gives its side files the mode of this one.
  closeSync(openSync(file, 'a', 0o600));
  const connection = new Sqlite(file);
  await useWriteAheadLog(connection);
  connection.pragma('synchronous = FULL');
  // A checkpoint holds up the commit that sets it off. By default that is one delivery in 30.
  connection.pragma('wal_autocheckpoint = 20000');
  connection.pragma('foreign_keys = ON');
  // Or what is erased would stay in the file's free space.
  connection.pragma('secure_delete = ON');
  const statements = new LRUCache<string, Sqlite.Statement>({
    max: 400,
    memoMethod: (text) => connection.prepare(text),
  });
  const config = { database: { prepare: (text: string) => statements.memo(text), close: () => connection.close() } };
  const dialect = new SqliteDialect(config);
  dialect.createDriver = () => new ImmediateDriver(config);
  const sql = createSql(dialect);
  return { engine: 'sqlite', sql, write: groupCommits(sql) };
}

/** Of two processes that switch a new file at once, SQLite fails one without waiting. */
async function useWriteAheadLog(connection: Sqlite.Database, triesLeft = 20): Promise<void> {
  try {
    connection.pragma('journal_mode = WAL');
  } catch (error) {
    if (triesLeft === 0 || (error as { code?: string }).code !== 'SQLITE_BUSY') throw error;
    await setTimeout(50);
    await useWriteAheadLog(connection, triesLeft - 1);
  }
}

/** A deferred transaction that reads and then writes fails, without waiting, when another process wrote in between. */
class ImmediateDriver extends SqliteDriver {
  override async beginTransaction(connection: DatabaseConnection): Promise<void> {
    await connection.executeQuery(CompiledQuery.raw('begin immediate'));
  }

  /** On a full disk SQLite has rolled back already, and this one's error would hide the first. */
  override async rollbackTransaction(connection: DatabaseConnection): Promise<void> {
    await super.rollbackTransaction(connection).catch(() => {});
  }
}

interface QueuedWrite {
  work(transaction: Sql): Promise<unknown>;
  resolve(result: unknown): void;
  reject(error: unknown): void;
}

/** Writes that arrive together share one commit, because each commit blocks the process for a disk sync. */
function groupCommits(sql: Sql): Write {
  const queue: QueuedWrite[] = [];
  let draining = false;

  async function commit(batch: QueuedWrite[]): Promise<void> {
    const results: unknown[] = [];
    try {
      await sql.transaction().execute(async (transaction) => {
        for (const { work } of batch) results.push(await work(transaction));
      });
      for (const [index, { resolve }] of batch.entries()) resolve(results[index]);
    } catch (error) {
      // One write's fault must not fail its neighbours; a fault of the database is everyone's.
      const { code = '' } = error as { code?: string };
      const isDisk = /^SQLITE_(FULL|IOERR)/.test(code);
      const isShared = batch.length === 1 || isDisk || code.startsWith('SQLITE_BUSY');
      for (const write of batch) {
        if (isShared) write.reject(isDisk ? diskFault(error) : error);
        else await commit([write]);
      }
    }
  }

  async function drain(): Promise<void> {
    draining = true;
    while (queue.length > 0) {
      await setImmediate();
      await commit(queue.splice(0, MAX_WRITES_PER_COMMIT));
    }
    draining = false;
  }

  return <T>(work: (transaction: Sql) => Promise<T>) =>
    new Promise<T>((resolve, reject) => {
      queue.push({ work, resolve, reject });
      if (!draining) void drain();
    });
}
