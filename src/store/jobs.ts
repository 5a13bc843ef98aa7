import type { Database } from './database';
import type { Row, Sql } from './tables';

export type JobEntry = Pick<Row<'jobs'>, 'id' | 'type' | 'account'>;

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

  unendedByTokens(account: string): Promise<Row<'jobs'>[]> {
    return unendedByTokens(this.database.sql, account);
  }

  async noteEnded(id: string): Promise<void> {
    await this.database.sql.updateTable('jobs').set({ hasEnded: 1 }).where('id', '=', id).execute();
  }
}

function unendedByTokens(sql: Sql, account: string): Promise<Row<'jobs'>[]> {
  const jobs = sql.selectFrom('jobs').selectAll().where('account', '=', account);
  return jobs.where('byToken', '=', 1).where('hasEnded', '=', 0).execute();
}

async function lockAccount(transaction: Sql, id: string): Promise<void> {
  await transaction
    .insertInto('accounts')
    .values({ id, webhooksSupported: 1 })
    .onConflict((conflict) =>
      conflict.column('id').doUpdateSet((row) => ({ webhooksSupported: row.ref('accounts.webhooksSupported') })),
    )
    .execute();
}
