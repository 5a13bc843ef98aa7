import { CamelCasePlugin, type Dialect, Kysely } from 'kysely';
import { messageOf, PostriderError } from '../core/errors';
import type { Sql, Tables } from './tables';

export type Write = <T>(work: (transaction: Sql) => Promise<T>) => Promise<T>;

export interface Database {
  engine: 'sqlite' | 'postgres';
  sql: Sql;
  /** Runs `work` in a transaction, and resolves once that is on disk. `work` may be run twice. */
  write: Write;
}

export function diskFault(cause: unknown): PostriderError {
  const message = `The database's disk is full or failing (${messageOf(cause)}). Make room on it; deliveries then resume.`;
  return new PostriderError('database_unavailable', message, { cause });
}

export function createSql(dialect: Dialect): Sql {
  return new Kysely<Tables>({ dialect, plugins: [new CamelCasePlugin()] });
}
