import { fileURLToPath } from 'node:url';
import { messageOf, PostriderError } from '../core/errors';
import { SECOND } from '../core/time';
import { Accounts } from './accounts';
import { Batches } from './batches';
import type { Database } from './database';
import { DeliveryHistory } from './delivery-history';
import { DeliveryLog } from './delivery-log';
import { EndpointStats } from './endpoint-stats';
import { Endpoints } from './endpoints';
import { EventTypes } from './event-types';
import { Events } from './events';
import { Failures } from './failures';
import { Jobs } from './jobs';
import { Lines } from './lines';
import { migrate, schemaProblem } from './migrate';
import { Retention } from './retention';
import { Vault } from './vault';

export interface StoreOptions {
  /** `postgres://…`, `sqlite:PATH`, or the path of a SQLite file. */
  databaseUrl: string;
  /** Encrypts endpoints' secrets and headers. A database keeps the key that it was created with. */
  encryptionKey: string;
  /** How long a PostgreSQL query may take; 0 for no limit. Migrations have none. Default: 10 seconds. */
  queryTimeoutMs?: number;
}

/** Everything that Postrider keeps in SQL, by subject. */
export interface Store {
  log: DeliveryLog;
  history: DeliveryHistory;
  endpoints: Endpoints;
  stats: EndpointStats;
  batches: Batches;
  events: Events;
  eventTypes: EventTypes;
  lines: Lines;
  jobs: Jobs;
  accounts: Accounts;
  failures: Failures;
  retention: Retention;
  isReachable(): Promise<boolean>;
  /** Commits a small change, which fails if the database is away, read-only or out of disk. */
  tryWrite(): Promise<unknown>;
  schemaProblem(): Promise<PostriderError | undefined>;
  close(): Promise<void>;
}

/** Opens the database, and creates or migrates its schema. */
export async function openStore(options: StoreOptions): Promise<Store> {
  const { databaseUrl, encryptionKey, queryTimeoutMs = 10 * SECOND } = options;
  if (!encryptionKey) throw new PostriderError('invalid_settings', 'encryptionKey: required. Pass a long random text.');
  const vault = new Vault(encryptionKey);
  let opened: Database | undefined;
  try {
    // On a connection of its own, since it may take longer than any query should.
    const unhurried = await openDatabase(databaseUrl);
    await migrate(unhurried).finally(() => unhurried.sql.destroy());
    opened = await openDatabase(databaseUrl, queryTimeoutMs);
    await vault.assertMatches(opened);
  } catch (error) {
    await opened?.sql.destroy();
    if (error instanceof PostriderError) throw error;
    const message = `The database cannot be opened (${messageOf(error)}). Check POSTRIDER_DATABASE_URL.`;
    throw new PostriderError('database_unavailable', message);
  }
  const database = opened;
  const ping = database.sql.selectFrom('meta').select('name').limit(1);
  return {
    log: new DeliveryLog(database),
    history: new DeliveryHistory(database),
    endpoints: new Endpoints(database, vault),
    stats: new EndpointStats(database),
    batches: new Batches(database),
    events: new Events(database),
    eventTypes: new EventTypes(database),
    lines: new Lines(database),
    jobs: new Jobs(database),
    accounts: new Accounts(database),
    failures: new Failures(database),
    retention: new Retention(database),
    isReachable: () => ping.execute().then(Boolean, () => false),
    tryWrite: () =>
      database.write((transaction) =>
        transaction
          .updateTable('meta')
          .set({ value: String(Date.now()) })
          .where('name', '=', 'probed_at')
          .execute(),
      ),
    schemaProblem: () => schemaProblem(database.sql),
    close: () => database.sql.destroy(),
  };
}

/** Loads only the driver that is needed. */
export async function openDatabase(url: string, queryTimeoutMs?: number): Promise<Database> {
  if (/^postgres(ql)?:\/\//i.test(url)) return (await import('./postgres.js')).openPostgres(url, queryTimeoutMs);
  const file = /^file:\/\//i.test(url) ? fileURLToPath(url) : url.replace(/^(sqlite|file):(\/\/)?/i, '');
  if (file === '' || file === ':memory:' || file.includes('://')) {
    throw new PostriderError('invalid_settings', 'POSTRIDER_DATABASE_URL must be postgres://… or sqlite:PATH.');
  }
  return (await import('./sqlite.js')).openSqlite(file);
}
