// Statements over many rows. Kysely takes longer to build one than the database takes to run it, so these are text.
import { CompiledQuery, PostgresAdapter } from 'kysely';
import type { Sql } from './tables';

/** Each column's name in a row, and its type in PostgreSQL. */
export type Columns<R> = { [Name in keyof R]?: 'text' | 'integer' | 'bigint' | 'bytea' };

const ROWS_AT_ONCE = 128;

export function columnName(name: string): string {
  return name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);
}

export function namesOf(columns: object, prefix = ''): string {
  return Object.keys(columns)
    .map((name) => prefix + columnName(name))
    .join(', ');
}

/** Runs the statement that `around` makes of a query that yields these rows, and returns what it returns. */
export async function overRows<R extends object, Result = never>(
  sql: Sql,
  columns: Columns<R>,
  rows: R[],
  around: (values: string) => string,
): Promise<Result[]> {
  const names = Object.keys(columns) as (keyof R)[];
  const run = async (values: string, parameters: unknown[]) =>
    (await sql.executeQuery<Result>(CompiledQuery.raw(around(values), parameters))).rows;
  if (rows.length === 0) return [];
  if (sql.getExecutor().adapter instanceof PostgresAdapter) {
    const arrays = names.map((name, index) => `$${index + 1}::${columns[name]}[]`);
    return run(
      `select * from unnest(${arrays.join()})`,
      names.map((name) => rows.map((row) => row[name] ?? null)),
    );
  }

  const results: Result[] = [];
  const placeholders = `(${names.map(() => '?').join()})`;
  for (let first = 0; first < rows.length; ) {
    // In a few sizes, whose prepared statements are kept.
    const size = 2 ** Math.floor(Math.log2(Math.min(rows.length - first, ROWS_AT_ONCE)));
    const parameters: unknown[] = [];
    for (const row of rows.slice(first, first + size)) for (const name of names) parameters.push(row[name] ?? null);
    results.push(...(await run(`values ${placeholders}${`,${placeholders}`.repeat(size - 1)}`, parameters)));
    first += size;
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
