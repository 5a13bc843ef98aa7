import type { Act, AuditEntry } from '../core/audit';
import type { AuditFilter } from '../core/filter';
import { randomId } from '../core/ids';
import type { Page, PageQuery } from '../core/page';
import { toIso } from '../core/time';
import type { Database } from './database';
import { beyond, toPage } from './paging';
import type { Sql } from './tables';

/** Who did what. An entry is written in the transaction of its change. */
export class Audit {
  constructor(private readonly database: Database) {}

  add(act: Act): Promise<void> {
    return this.database.write((transaction) => addAct(transaction, act));
  }

  /** Newest first. */
  async list({ account, target, since, until }: AuditFilter, { limit, cursor }: PageQuery): Promise<Page<AuditEntry>> {
    let query = this.database.sql.selectFrom('audit').selectAll();
    if (account !== undefined) query = query.where('account', '=', account);
    if (target !== undefined) query = query.where('target', '=', target);
    if (since) query = query.where('createdAt', '>=', Date.parse(since));
    if (until) query = query.where('createdAt', '<', Date.parse(until));
    if (cursor !== undefined) query = query.where(beyond(cursor, 'desc'));
    const newestFirst = query.orderBy('createdAt', 'desc').orderBy('id', 'desc');
    const rows = await newestFirst.limit(limit + 1).execute();
    return toPage(rows, limit, ({ createdAt, ...entry }) => ({ at: toIso(createdAt), ...entry }));
  }
}

export async function addAct(transaction: Sql, act: Act): Promise<void> {
  await transaction
    .insertInto('audit')
    .values({ ...act, id: randomId('act'), createdAt: Date.now() })
    .execute();
}
