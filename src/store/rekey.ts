import { ACTORS } from '../core/audit';
import { addAct } from './audit';
import type { Database } from './database';
import type { Sql } from './tables';
import type { Vault } from './vault';

/** Few, since a page's rows are locked together, and a first failure or a recovery waits for its endpoint's. */
const PAGE_SIZE = 50;

export interface RekeyProgress {
  total: number;
  checked: number;
  moved: number;
}

/** Moves every endpoint's credentials to the newest key. It yields after each commit, and may be stopped anywhere. */
export async function* rekey({ engine, sql, write }: Database, vault: Vault): AsyncGenerator<RekeyProgress> {
  const isNeeded = await write((transaction) => vault.beginRekey({ engine, sql: transaction }));
  const counting = sql.selectFrom('endpoints').select(({ fn }) => fn.countAll<number>().as('total'));
  const progress = { ...(await counting.executeTakeFirstOrThrow()), checked: 0, moved: 0 };
  for (let after: string | undefined = ''; after !== undefined; ) {
    const from: string = after;
    const { ids, moved } = await write((transaction) => movePage(transaction, vault, from));
    progress.checked += ids.length;
    progress.moved += moved;
    after = ids.at(-1);
    yield progress;
  }
  await write(async (transaction) => {
    await vault.endRekey({ engine, sql: transaction });
    if (isNeeded)
      await addAct(transaction, {
        actor: ACTORS.cli,
        action: 'encryption_key.replace',
        target: 'database',
        account: null,
      });
  });
}

async function movePage(transaction: Sql, vault: Vault, after: string): Promise<{ ids: string[]; moved: number }> {
  const endpoints = transaction.selectFrom('endpoints').select(['id', 'credentials']).where('id', '>', after);
  const rows = await endpoints.orderBy('id').limit(PAGE_SIZE).execute();
  let moved = 0;
  for (const { id, credentials } of rows) {
    const resealed = vault.resealed(id, credentials);
    if (!resealed) continue;
    // An edit that came in between has used the new key itself.
    const update = transaction.updateTable('endpoints').set({ credentials: resealed }).where('id', '=', id);
    await update.where('credentials', '=', credentials).execute();
    moved++;
  }
  return { ids: rows.map(({ id }) => id), moved };
}
