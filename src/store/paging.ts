import { type Expression, type SqlBool, sql } from 'kysely';
import { invalidField } from '../core/errors';
import type { Page } from '../core/page';

export type Order = 'asc' | 'desc';

interface Position {
  createdAt: number;
  id: string;
}

/** The condition for rows beyond a cursor. Unlike an offset, it costs the same on every page. */
export function beyond(cursor: string, order: Order): Expression<SqlBool> {
  const [createdAt, id] = partsOf(cursor, /^(\d{1,15})\.([\w:-]+)$/);
  return sql`(created_at, id) ${sql.raw(order === 'asc' ? '>' : '<')} (${Number(createdAt)}, ${id})`;
}

/** Makes a page of `limit` items from a query for `limit + 1` rows. */
export function toPage<R extends Position, T>(rows: R[], limit: number, toItem: (row: R) => T): Page<T> {
  const last = rows.length > limit ? rows[limit - 1] : undefined;
  return {
    data: rows.slice(0, limit).map(toItem),
    nextCursor: last ? cursorOf(last.createdAt, last.id) : null,
  };
}

export function attemptCursor({ round, number }: { round: number; number: number }): string {
  return cursorOf(round, number);
}

export function beforeAttempt(cursor: string): Expression<SqlBool> {
  const [round, number] = partsOf(cursor, /^(\d{1,9})\.(\d{1,9})$/);
  return sql`(round, number) < (${Number(round)}, ${Number(number)})`;
}

function cursorOf(...parts: (string | number)[]): string {
  return Buffer.from(parts.join('.')).toString('base64url');
}

function partsOf(cursor: string, shape: RegExp): string[] {
  const parts = shape.exec(Buffer.from(cursor, 'base64url').toString());
  if (!parts) throw invalidField('cursor', 'is not one of ours. Pass the nextCursor of the page before, unchanged.');
  return parts.slice(1);
}
