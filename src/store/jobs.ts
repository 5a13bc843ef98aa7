import type { Page, PageQuery } from '../core/page';
import { lockAccount } from './accounts';
import type { Database } from './database';
import { beyond, toPage } from './paging';
import type { Row, Sql } from './tables';

export type JobEntry = Pick<Row<'jobs'>, 'id' | 'type' | 'account' | 'scope'>;

/** The register of jobs. */
export class Jobs {
  constructor(private readonly database: Database) {}

  /** With `maxByTokens` it is a token's job, and is not added if the account's tokens have that many unended. */
  add(entry: JobEntry, maxByTokens?: number): Promise<boolean> {
    return this.database.write(async (transaction) => {
      const { account } = entry;
      if (account !== null && maxByTokens !== undefined) {
        await lockAccount(transaction, account);
        if ((await unendedByTokens(transaction, account)).length >= maxByTokens) return false;
      }
      const row = { ...entry, byToken: Number(maxByTokens !== undefined), hasEnded: 0, createdAt: Date.now() };
      await transaction.insertInto('jobs').values(row).execute();
      return true;
    });
  }

  find(id: string): Promise<Row<'jobs'> | undefined> {
    return this.database.sql.selectFrom('jobs').selectAll().where('id', '=', id).executeTakeFirst();
  }

  /** Newest first. */
  async list(account: string | undefined, { limit, cursor }: PageQuery): Promise<Page<Row<'jobs'>>> {
    let query = this.database.sql.selectFrom('jobs').selectAll();
    if (account !== undefined) query = query.where('account', '=', account);
    if (cursor !== undefined) query = query.where(beyond(cursor, 'desc'));
    const rows = await query
      .orderBy('createdAt', 'desc')
      .orderBy('id', 'desc')
      .limit(limit + 1)
      .execute();
    return toPage(rows, limit, (row) => row);
  }

  unendedByTokens(account: string): Promise<Row<'jobs'>[]> {
    return unendedByTokens(this.database.sql, account);
  }

  unendedErasures(): Promise<Row<'jobs'>[]> {
    return this.database.sql
      .selectFrom('jobs')
      .selectAll()
      .where('type', '=', 'erasure')
      .where('hasEnded', '=', 0)
      .execute();
  }

  /** The bulk retries that searched this account, or every one, by a reference. */
  byReference(account: string): Promise<Row<'jobs'>[]> {
    return this.database.sql
      .selectFrom('jobs')
      .selectAll()
      .where('type', '=', 'bulkRetry')
      .where((row) => row.or([row('account', '=', account), row('account', 'is', null)]))
      .where('scope', 'like', '%"reference":%')
      .execute();
  }

  async noteEnded(id: string, changes: { scope?: null } = {}): Promise<void> {
    await this.database.sql
      .updateTable('jobs')
      .set({ hasEnded: 1, ...changes })
      .where('id', '=', id)
      .execute();
  }
}

function unendedByTokens(sql: Sql, account: string): Promise<Row<'jobs'>[]> {
  const jobs = sql.selectFrom('jobs').selectAll().where('account', '=', account);
  return jobs.where('byToken', '=', 1).where('hasEnded', '=', 0).execute();
}
