import { type Expression, type SqlBool, sql } from 'kysely';
import { invalidField } from '../core/errors';
import type { Page } from '../core/filter';

export type Order = 'asc' | 'desc';

interface Position {
  createdAt: number;
  id: string;
}

/** The condition for rows beyond a cursor. Unlike an offset, it costs the same on every page. */
export function beyond(cursor: string, order: Order): Expression<SqlBool> {
  const [, createdAt, id] = /^(\d{1,15})\.([\w:-]+)$/.exec(Buffer.from(cursor, 'base64url').toString()) ?? [];
  if (!id) throw invalidField('cursor', 'is not one of ours. Pass the nextCursor of the page before, unchanged.');
  return sql`(created_at, id) ${sql.raw(order === 'asc' ? '>' : '<')} (${Number(createdAt)}, ${id})`;
}

/** Makes a page of `limit` items from a query for `limit + 1` rows. */
export function toPage<R extends Position, T>(rows: R[], limit: number, toItem: (row: R) => T): Page<T> {
  const last = rows.length > limit ? rows[limit - 1] : undefined;
  return {
    data: rows.slice(0, limit).map(toItem),
    nextCursor: last ? Buffer.from(`${last.createdAt}.${last.id}`).toString('base64url') : null,
  };
}
