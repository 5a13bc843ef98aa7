// Statements over many rows. Kysely takes longer to build one than the database takes to run it, so these are text.
import { CompiledQuery, PostgresAdapter } from 'kysely';
import type { Sql } from './tables';

/** Each column's name in a row, and its type in PostgreSQL. */
export type Columns<R> = { [Name in keyof R]?: 'text' | 'integer' | 'bigint' | 'bytea' };

/** Both engines take some 32,000 parameters. */
const ROWS_AT_ONCE = 512;

export function columnName(name: string): string {
  return name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);
}

export function namesOf(columns: object, prefix = ''): string {
  return Object.keys(columns)
    .map((name) => prefix + columnName(name))
    .join(', ');
}

/** Runs the statement that `around` makes of a VALUES list of these rows, and returns what it returns. */
export async function overRows<R extends object, Result = never>(
  sql: Sql,
  columns: Columns<R>,
  rows: R[],
  around: (values: string) => string,
): Promise<Result[]> {
  const names = Object.keys(columns) as (keyof R)[];
  const isPostgres = sql.getExecutor().adapter instanceof PostgresAdapter;
  const plainRow = `(${names.map(() => '?').join()})`;
  const typedRow = (row: number) =>
    `(${names.map((name, column) => `$${row * names.length + column + 1}${row === 0 ? `::${columns[name]}` : ''}`).join()})`;
  const results: Result[] = [];
  for (let first = 0; first < rows.length; ) {
    const left = Math.min(rows.length - first, ROWS_AT_ONCE);
    // SQLite keeps its prepared statements, so few sizes cost it less than few statements.
    const some = rows.slice(first, first + (isPostgres ? left : 2 ** Math.floor(Math.log2(Math.min(left, 128)))));
    first += some.length;
    const parameters: unknown[] = [];
    for (const row of some) for (const name of names) parameters.push(row[name] ?? null);
    const values = `values ${some.map((_, row) => (isPostgres ? typedRow(row) : plainRow)).join()}`;
    results.push(...(await sql.executeQuery<Result>(CompiledQuery.raw(around(values), parameters))).rows);
  }
  return results;
}

export function insertRows<R extends object, Result = never>(
  sql: Sql,
  table: string,
  columns: Columns<R>,
  rows: R[],
  rest = '',
): Promise<Result[]> {
  return overRows(sql, columns, rows, (values) => `insert into ${table} (${namesOf(columns)}) ${values} ${rest}`);
}

/** Runs the statement that `around` makes of a list of these ids, fit for `in`. */
export function overIds<Result>(sql: Sql, ids: Iterable<string>, around: (list: string) => string): Promise<Result[]> {
  const rows = [...new Set(ids)].map((id) => ({ id }));
  return overRows(sql, { id: 'text' }, rows, (values) => around(`(${values})`));
}
