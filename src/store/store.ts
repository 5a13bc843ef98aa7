import { fileURLToPath } from 'node:url';
import { messageOf, PostriderError } from '../core/errors';
import { SECOND } from '../core/time';
import { Accounts } from './accounts';
import { Audit } from './audit';
import { Batches } from './batches';
import type { Database } from './database';
import { DeliveryHistory } from './delivery-history';
import { DeliveryLog } from './delivery-log';
import { EndpointStats } from './endpoint-stats';
import { Endpoints } from './endpoints';
import { Erasures } from './erasures';
import { EventTypes } from './event-types';
import { Events } from './events';
import { Failures } from './failures';
import { Health } from './health';
import { Jobs } from './jobs';
import { Keys } from './keys';
import { Lines } from './lines';
import { assertKnownSchema, migrate } from './migrate';
import { type RekeyProgress, rekey } from './rekey';
import { Retention } from './retention';
import { Vault } from './vault';

export interface StoreOptions {
  /** `postgres://…`, `sqlite:PATH`, or the path of a SQLite file. */
  databaseUrl: string;
  /** Encrypts endpoints' secrets and headers. Only a rekey changes a database's key. */
  encryptionKey: string;
  /** Keys that still decrypt, until a rekey has moved everything to `encryptionKey`. */
  oldEncryptionKeys?: readonly string[];
  /** How long a PostgreSQL query may take; 0 for no limit. Migrations have none. Default: 10 seconds. */
  queryTimeoutMs?: number;
}

/** Everything that Postrider keeps in SQL, by subject. */
export interface Subjects {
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
  health: Health;
  keys: Keys;
  audit: Audit;
  erasures: Erasures;
}

export interface Store extends Subjects {
  /** Runs `work` in one transaction, perhaps twice. It must use only the subjects that it is given. */
  atomically<T>(work: (store: Subjects) => Promise<T>): Promise<T>;
  rekey(): AsyncGenerator<RekeyProgress>;
  isReachable(): Promise<boolean>;
  /** Commits a small change, which fails if the database is away, read-only or out of disk. */
  tryWrite(): Promise<unknown>;
  /** Throws `invalid_settings` if the database has moved on to a schema or a key that this process lacks. */
  assertUsable(): Promise<void>;
  close(): Promise<void>;
}

/** Opens the database, and creates or migrates its schema. */
export async function openStore(options: StoreOptions): Promise<Store> {
  const { databaseUrl, encryptionKey, queryTimeoutMs = 10 * SECOND } = options;
  if (!encryptionKey) throw new PostriderError('invalid_settings', 'encryptionKey: required. Pass a long random text.');
  const vault = new Vault(encryptionKey, options.oldEncryptionKeys);
  let opened: Database | undefined;
  try {
    // On a connection of its own, since it may take longer than any query should.
    const unhurried = await openDatabase(databaseUrl);
    await migrate(unhurried).finally(() => unhurried.sql.destroy());
    opened = await openDatabase(databaseUrl, queryTimeoutMs);
    await vault.adopt(opened);
    await vault.assertMatches(opened);
  } catch (error) {
    await opened?.sql.destroy();
    if (error instanceof PostriderError) throw error;
    const advice = /certificate/i.test(messageOf(error))
      ? "Unlike psql, Postrider checks the server's certificate under every sslmode. For a private authority, end POSTRIDER_DATABASE_URL in ?sslmode=verify-full&sslrootcert=/path/to/ca.pem, and use a host name that the certificate has."
      : 'Check POSTRIDER_DATABASE_URL.';
    const message = `The database cannot be opened (${messageOf(error)}). ${advice}`;
    throw new PostriderError('database_unavailable', message);
  }
  const database = opened;
  const ping = database.sql.selectFrom('meta').select('name').limit(1);
  return {
    ...subjectsOf(database, vault),
    atomically: (work) =>
      database.write((sql) => work(subjectsOf({ engine: database.engine, sql, write: (inner) => inner(sql) }, vault))),
    rekey: () => rekey(database, vault),
    isReachable: () => ping.execute().then(Boolean, () => false),
    tryWrite: () =>
      database.write((transaction) =>
        transaction
          .updateTable('meta')
          .set({ value: String(Date.now()) })
          .where('name', '=', 'probed_at')
          .execute(),
      ),
    async assertUsable() {
      await assertKnownSchema(database.sql);
      await vault.assertMatches(database);
    },
    close: () => database.sql.destroy(),
  };
}

function subjectsOf(database: Database, vault: Vault): Subjects {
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
    health: new Health(database),
    keys: new Keys(database),
    audit: new Audit(database),
    erasures: new Erasures(database),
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
