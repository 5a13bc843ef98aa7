import { randomBytes } from 'node:crypto';
import type { Access } from '../core/access';
import { sha256 } from '../core/ids';
import type { Database } from './database';
import { overIds } from './sets';
import type { Sql } from './tables';

export const TOKEN_PREFIX = 'prt_';

/** Accounts and their tokens. An account that has no row supports webhooks. */
export class Accounts {
  constructor(private readonly database: Database) {}

  async supportsWebhooks(id: string): Promise<boolean> {
    return !(await this.withoutWebhooks([id])).has(id);
  }

  async withoutWebhooks(ids: string[]): Promise<Set<string>> {
    const select = (list: string) => `select id from accounts where id in ${list} and webhooks_supported = 0`;
    return new Set((await overIds<{ id: string }>(this.database.sql, ids, select)).map(({ id }) => id));
  }

  async setSupportsWebhooks(id: string, supported: boolean): Promise<void> {
    const webhooksSupported = Number(supported);
    await this.database.sql
      .insertInto('accounts')
      .values({ id, webhooksSupported })
      .onConflict((conflict) => conflict.column('id').doUpdateSet({ webhooksSupported }))
      .execute();
  }

  /** Only the token's hash is stored. */
  async issueToken(account: string, expiresAt: number, access: Access = 'retry'): Promise<string> {
    const token = TOKEN_PREFIX + randomBytes(32).toString('base64url');
    await this.database.sql
      .insertInto('tokens')
      .values({ hash: sha256(token), account, access, expiresAt })
      .execute();
    return token;
  }

  /** Of a token that has neither expired nor been revoked. */
  grantOf(token: string): Promise<{ account: string; access: Access } | undefined> {
    const query = this.database.sql
      .selectFrom('tokens')
      .select(['account', 'access'])
      .where('hash', '=', sha256(token));
    return query.where('expiresAt', '>', Date.now()).executeTakeFirst();
  }

  async revokeTokens(account: string): Promise<void> {
    await this.database.sql.deleteFrom('tokens').where('account', '=', account).execute();
  }
}

/** Brings the account into being, and holds others off while its limits are checked. */
export async function lockAccount(transaction: Sql, id: string): Promise<void> {
  await transaction
    .insertInto('accounts')
    .values({ id, webhooksSupported: 1 })
    .onConflict((conflict) =>
      conflict.column('id').doUpdateSet((row) => ({ webhooksSupported: row.ref('accounts.webhooksSupported') })),
    )
    .execute();
}
