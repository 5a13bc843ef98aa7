import { tombstoneOf } from '../core/erasure';
import { insertRows, overIds } from './sets';
import type { Row, Sql } from './tables';

/** A delivery or an event. */
export interface Erasable {
  id: string;
  account?: string | null;
  reference?: string | null;
  createdAt?: string | number;
}

/** The ids of those that have been erased, or that an erasure covers and has yet to reach. */
export async function erasedAmong(sql: Sql, items: Erasable[]): Promise<Set<string>> {
  const hashed = new Map<string, string[]>();
  const scopesOf = ({ account, reference }: Erasable): string[] => {
    if (!account) return [];
    const key = `${account}\0${reference ?? ''}`;
    if (!hashed.has(key))
      hashed.set(key, [tombstoneOf(account), ...(reference ? [tombstoneOf(account, reference)] : [])]);
    return hashed.get(key) ?? [];
  };
  const names = items.flatMap((item) => [item.id, ...scopesOf(item)]);
  const found = await overIds<Row<'tombstones'>>(
    sql,
    names,
    (list) => `select * from tombstones where name in ${list}`,
  );
  if (found.length === 0) return new Set();
  const times = new Map(found.map(({ name, erasedAt }) => [name, erasedAt]));
  const isCovered = (item: Erasable) =>
    scopesOf(item).some((name) => new Date(item.createdAt ?? Number.NaN).getTime() <= (times.get(name) ?? -1));
  return new Set(items.filter((item) => times.has(item.id) || isCovered(item)).map(({ id }) => id));
}

export async function addTombstones(transaction: Sql, names: string[], erasedAt = Date.now()): Promise<void> {
  const rows = [...new Set(names)].sort().map((name) => ({ name, erasedAt }));
  const later =
    'on conflict (name) do update set erased_at = excluded.erased_at where tombstones.erased_at < excluded.erased_at';
  await insertRows(transaction, 'tombstones', { name: 'text', erasedAt: 'bigint' }, rows, later);
}
