import { CamelCasePlugin, type Dialect, Kysely } from 'kysely';
import type { Sql, Tables } from './tables';

export type Write = <T>(work: (transaction: Sql) => Promise<T>) => Promise<T>;

export interface Database {
  engine: 'sqlite' | 'postgres';
  sql: Sql;
  /** Runs `work` in a transaction, and resolves once that is on disk. `work` may be run twice. */
  write: Write;
}

export function createSql(dialect: Dialect): Sql {
  return new Kysely<Tables>({ dialect, plugins: [new CamelCasePlugin()] });
}
