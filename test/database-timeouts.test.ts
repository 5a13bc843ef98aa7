import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import Sqlite from 'better-sqlite3';
import { sql } from 'kysely';
import { Client } from 'pg';
import { describe, expect, inject, test } from 'vitest';
import { openDatabase, openStore } from '../src/store/store';
import { createDatabase, query } from './support/postgres';
import { ROOT, startProcess } from './support/processes';
import { startReceiver } from './support/receiver';
import { ENCRYPTION_KEY } from './support/rest';
import { scratchDirectory } from './support/scratch';
import { startSilencingProxy } from './support/silencing-proxy';
import { startStack } from './support/stack';
import { until } from './support/until';

const LIMIT_MS = 3000;
const newDatabase = () => createDatabase(inject('postgresUrl'));
const waitingForLocks = async (url: string) =>
  (await query(url, "select 1 from pg_stat_activity where datname = current_database() and wait_event_type = 'Lock'"))
    .rowCount;

describe("when PostgreSQL's open connections go silent", () => {
  test('deliveries resume', async ({ onTestFinished }) => {
    const proxy = await startSilencingProxy(await newDatabase());
    onTestFinished(proxy.close);
    const [stack, receiver] = [await startStack({ databaseUrl: proxy.url }), await startReceiver()];
    const { id: endpointId } = await stack.createEndpoint({ url: receiver.url });
    const useEveryConnection = () => Promise.all(Array.from({ length: 10 }, () => stack.store.isReachable()));
    await useEveryConnection();

    proxy.silence();
    const stuck = useEveryConnection();
    const { id } = await stack.client.send({ endpointId, payload: {} });
    await until(() => receiver.requests.length > 0);
    expect((await stack.client.result(id)).status).toBe('success');
    expect(await stuck).toContain(false);
    await stack.stop();
  });

  test('a transaction fails with the cause, and gives up its connection and its locks', async ({ onTestFinished }) => {
    const url = await newDatabase();
    await query(url, 'create table counter as select 0 as n');
    const proxy = await startSilencingProxy(url);
    onTestFinished(proxy.close);
    const database = await openDatabase(proxy.url, LIMIT_MS);
    const increment = sql`update counter set n = n + 1 returning n`;

    const silenced = database.write(async (transaction) => {
      await increment.execute(transaction);
      proxy.silence();
      await increment.execute(transaction);
    });
    await expect(silenced).rejects.toMatchObject({ code: 'database_unavailable' });
    expect((await increment.execute(database.sql)).rows).toEqual([{ n: 1 }]);
    await database.sql.destroy();
  });
});

test('a query that is given up does not stay behind on the server', async () => {
  const database = await openDatabase(await newDatabase(), LIMIT_MS);
  const sleeping = sql`select 1 from pg_stat_activity where datname = current_database() and wait_event = 'PgSleep'`;
  await expect(sql`select pg_sleep(600)`.execute(database.sql)).rejects.toThrow();
  await until(async () => (await sleeping.execute(database.sql)).rows.length === 0);
  await database.sql.destroy();
});

describe.concurrent('a migration may take longer than a query, and another process waits for it', () => {
  test('on PostgreSQL', async () => {
    const settings = { databaseUrl: await newDatabase(), encryptionKey: ENCRYPTION_KEY, queryTimeoutMs: LIMIT_MS };
    await (await openStore(settings)).close();
    const holder = new Client(settings.databaseUrl);
    await holder.connect();
    await holder.query('begin; lock table meta');

    const opening = Promise.all([openStore(settings), openStore(settings)]);
    await until(async () => (await waitingForLocks(settings.databaseUrl)) === 2);
    await setTimeout(2 * LIMIT_MS);
    await holder.end();
    for (const store of await opening) await store.close();
  });

  test('on SQLite', async () => {
    const settings = { databaseUrl: join(scratchDirectory(), 'log.db'), encryptionKey: ENCRYPTION_KEY };
    await (await openStore(settings)).close();
    const holder = new Sqlite(settings.databaseUrl).exec('begin immediate');
    const script = `const { openStore } = require('./dist/src/store/store');
      console.log('opening');
      openStore(${JSON.stringify(settings)}).then((store) => store.close())`;
    const waiter = startProcess(process.execPath, ['-e', script], { cwd: ROOT });
    await waiter.printed('opening');
    // Longer than the 5 s for which a write waits.
    await setTimeout(7000);
    holder.close();
    expect(await waiter.exited).toMatchObject({ code: 0 });
  });
});
