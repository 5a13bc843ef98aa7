import { join } from 'node:path';
import { sql } from 'kysely';
import { describe, expect, inject, onTestFinished, test } from 'vitest';
import { replaced } from '../src/admin/endpoint-edits';
import { initial } from '../src/store/migrations/001-initial';
import { openDatabase, openStore } from '../src/store/store';
import { createDatabase } from './support/postgres';
import { ENCRYPTION_KEY } from './support/rest';
import { scratchDirectory } from './support/scratch';

const NEW_DATABASE = {
  SQLite: async () => join(scratchDirectory(), 'log.db'),
  PostgreSQL: () => createDatabase(inject('postgresUrl')),
};

async function open(databaseUrl: string) {
  const store = await openStore({ databaseUrl, encryptionKey: ENCRYPTION_KEY });
  onTestFinished(() => store.close());
  return store;
}

const contentFor = (account: string) => () => replaced(undefined, { account, url: 'https://shop.example/' });

describe.each(Object.keys(NEW_DATABASE))("an endpoint's id on %s", (engine) => {
  test('stays with its first account, also after deletion', async () => {
    const { endpoints } = await open(await NEW_DATABASE[engine]());
    expect(await endpoints.ownerOf('shop')).toBeUndefined();
    await endpoints.save('shop', contentFor('a'));
    await expect(endpoints.save('shop', contentFor('b'))).rejects.toThrow('belongs to another account');
    await endpoints.delete('shop');
    await expect(endpoints.save('shop', contentFor('b'))).rejects.toThrow('belongs to another account');
    expect([await endpoints.ownerOf('shop'), await endpoints.find('shop')]).toEqual(['a', undefined]);
    expect((await endpoints.save('shop', contentFor('a'))).after.account).toBe('a');
  });

  test('is created once when many ask at the same time', async () => {
    const { endpoints } = await open(await NEW_DATABASE[engine]());
    for (const id of ['one', 'two', 'three']) {
      const outcomes = await Promise.allSettled([...'abababab'].map((name) => endpoints.save(id, contentFor(name))));
      const saved = outcomes.flatMap(({ value }) => value ?? []);
      expect(saved.map(({ after }) => after.account)).toEqual(Array(4).fill(await endpoints.ownerOf(id)));
      expect(saved.filter(({ before }) => !before)).toHaveLength(1);
    }
  });

  test('gets its owner from a database of the first schema, and so do deliveries with no account', async () => {
    // In order of time: the endpoint, the account stored, and the account after the migration.
    const deliveries = [
      ['moved', null, null],
      ['moved', 'z', 'z'],
      ['moved', null, 'z'],
      ['deleted', 'b', 'b'],
      ['moved', null, 'z'],
      ['deleted', null, 'b'],
      ['deleted', 'a', 'a'],
      ['deleted', null, 'a'],
      ['unknown', null, null],
      [null, 'a', 'a'],
      [null, null, null],
    ];
    const databaseUrl = await NEW_DATABASE[engine]();
    const old = await openDatabase(databaseUrl);
    onTestFinished(() => old.sql.destroy());
    for (const statement of [
      ...initial(engine === 'SQLite' ? 'blob' : 'bytea'),
      'create table meta (name text primary key, value text not null)',
      "insert into meta values ('schema', '1')",
      "insert into accounts values ('present', 1)",
      `insert into endpoints (id, account, url, header_names, credentials, active, created_at, updated_at)
       values ('moved', 'present', '', '[]', '', 1, 0, 0)`,
    ]) {
      await sql.raw(statement).execute(old.sql);
    }
    for (const [n, [endpointId, account]] of deliveries.entries()) {
      await sql`insert into deliveries (id, kind, status, endpoint_id, account, policy, round, attempt_count,
          max_attempts, may_have_arrived, created_at, updated_at, revision)
        values (${`msg_${99 - n}`}, 'webhook', 'success', ${endpointId}, ${account}, 'standard', 1, 1, 1, 0, ${n}, ${n}, 1)
      `.execute(old.sql);
    }

    const { endpoints } = await open(databaseUrl);
    const owners = await Promise.all(['moved', 'deleted', 'unknown'].map((id) => endpoints.ownerOf(id)));
    expect(owners).toEqual(['present', 'a', undefined]);
    const rows = await old.sql.selectFrom('deliveries').select('account').orderBy('createdAt').execute();
    expect(rows.map(({ account }) => account)).toEqual(deliveries.map(([, , account]) => account));
  });
});
