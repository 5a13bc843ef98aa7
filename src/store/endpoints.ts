import { sql } from 'kysely';
import { LRUCache } from 'lru-cache';
import type { Credentials } from '../core/credentials';
import {
  type Endpoint,
  type EndpointFilter,
  MAX_ENDPOINTS_PER_ACCOUNT,
  MAX_MERCHANT_ENDPOINTS,
  type OnlyIf,
} from '../core/endpoint';
import { invalidField, PostriderError } from '../core/errors';
import { matcherOf } from '../core/event';
import { groupBy } from '../core/group-by';
import type { Page, PageQuery } from '../core/page';
import type { EventRequest } from '../core/request';
import { receiversKey, signingOf } from '../core/signing';
import { toIso } from '../core/time';
import { lockAccount } from './accounts';
import type { Database } from './database';
import { LockedLine } from './locked-line';
import { beyond, toPage } from './paging';
import { overIds } from './sets';
import type { Row, Sql } from './tables';
import type { Vault } from './vault';

/** What can be read without decrypting. */
type ClearEndpoint = Omit<
  Endpoint,
  'hasBasicAuth' | 'hasOauth2' | 'hasCa' | 'hasClientCertificate' | 'signing' | 'publicKey' | 'oldSecretUntil'
>;

export type EndpointSettings = Omit<
  ClearEndpoint,
  'id' | 'headerNames' | 'failingSince' | 'missedSince' | 'createdAt' | 'updatedAt'
>;

export interface EndpointContent {
  settings: EndpointSettings;
  credentials: Credentials;
}

type Edit = (current: EndpointContent | undefined) => EndpointContent;

export interface EndpointChange {
  before: Endpoint | undefined;
  after: Endpoint;
  /** The secret that is current after the change. */
  secret: string;
}

/** An endpoint as an attempt needs it. */
export interface Recipient extends ClearEndpoint {
  webhooksSupported: boolean;
  credentials(): Credentials;
}

export class Endpoints {
  private readonly owners = new LRUCache<string, string>({ maxSize: 20_000, sizeCalculation: () => 1 });

  constructor(
    private readonly database: Database,
    private readonly vault: Vault,
  ) {}

  async find(id: string): Promise<Endpoint | undefined> {
    const row = await this.database.sql.selectFrom('endpoints').selectAll().where('id', '=', id).executeTakeFirst();
    return row && this.toEndpoint(row);
  }

  /** The account that this id belongs to for good, even if its endpoint has been deleted. */
  async ownerOf(id: string): Promise<string | undefined> {
    const query = () => this.database.sql.selectFrom('endpointOwners').select('account').where('id', '=', id);
    const owner = this.owners.get(id) ?? (await query().executeTakeFirst())?.account;
    this.owners.set(id, owner);
    return owner;
  }

  async recipients(ids: string[]): Promise<Map<string, Recipient>> {
    const rows = await overIds<Row<'endpoints'> & { webhooksSupported: number }>(
      this.database.sql,
      ids,
      (list) =>
        `select endpoints.*, webhooks_supported from endpoints join accounts on accounts.id = account where endpoints.id in ${list}`,
    );
    const toRecipient = (row: (typeof rows)[number]): Recipient => {
      let opened: Credentials | undefined;
      const credentials = () => (opened ??= this.vault.open<Credentials>(row.id, row.credentials));
      return Object.assign(clearPartOf(row), { webhooksSupported: row.webhooksSupported === 1, credentials });
    };
    return new Map(rows.map((row) => [row.id, toRecipient(row)]));
  }

  async list({ account, state, search }: EndpointFilter, { limit, cursor }: PageQuery): Promise<Page<Endpoint>> {
    let query = this.database.sql.selectFrom('endpoints').selectAll();
    if (account !== undefined) query = query.where('account', '=', account);
    if (state !== undefined) query = query.where('active', '=', Number(state !== 'inactive'));
    if (state === 'healthy' || state === 'failing')
      query = query.where('failingSince', state === 'failing' ? 'is not' : 'is', null);
    if (search !== undefined) {
      const pattern = `%${search.toLowerCase().replace(/[!%_]/g, '!$&')}%`;
      query = query.where(sql<boolean>`search_text like ${pattern} escape '!'`);
    }
    if (cursor !== undefined) query = query.where(beyond(cursor, 'desc'));
    const newestFirst = query.orderBy('createdAt', 'desc').orderBy('id', 'desc');
    return toPage(await newestFirst.limit(limit + 1).execute(), limit, (row) => this.toEndpoint(row));
  }

  /** For each event, the sorted ids of its account's endpoints that take it, active or not. */
  async subscribers(events: Pick<EventRequest, 'account' | 'eventType' | 'body'>[]): Promise<string[][]> {
    const rows = await overIds<Pick<Row<'endpoints'>, 'id' | 'account' | 'eventTypes' | 'filter'>>(
      this.database.sql,
      events.map(({ account }) => account),
      (list) => `select id, account, event_types, filter from endpoints where account in ${list}`,
    );
    const subscriptions = rows.map(({ id, account, eventTypes, filter }) => {
      return { id, account, filter, eventTypes: eventTypes === null ? null : JSON.parse(eventTypes) };
    });
    const byAccount = groupBy(subscriptions, ({ account }) => account);
    return events.map((event) =>
      (byAccount.get(event.account) ?? [])
        .filter(matcherOf(event))
        .map(({ id }) => id)
        .sort(),
    );
  }

  /** Creates or changes an endpoint from what is stored, with no other change in between. */
  save(id: string, edit: Edit, onlyIf?: OnlyIf): Promise<EndpointChange> {
    return this.database.write((transaction) => this.saveIn(transaction, id, edit, onlyIf));
  }

  /** Returns its account, or undefined if there was none; with `onlyIfUnlocked`, none that is not locked. */
  async delete(id: string, onlyIfUnlocked = false): Promise<string | undefined> {
    const deletion = this.database.sql.deleteFrom('endpoints').where('id', '=', id).returning('account');
    return (await deletion.$if(onlyIfUnlocked, (query) => query.where('locked', '=', 0)).executeTakeFirst())?.account;
  }

  private async saveIn(transaction: Sql, id: string, edit: Edit, onlyIf?: OnlyIf): Promise<EndpointChange> {
    const { owner, stored } = await lock(transaction, id);
    const before = stored && this.toEndpoint(stored);
    const { settings, credentials } = edit(
      stored && { settings: clearPartOf(stored), credentials: this.vault.open(id, stored.credentials) },
    );
    if (owner === undefined) {
      // A new id has no row to lock, so another save may have come first. Then this one starts from its result.
      if (!(await claim(transaction, id, settings.account))) return this.saveIn(transaction, id, edit, onlyIf);
    } else if (owner !== settings.account) {
      const problem = `endpoint ${id} belongs to another account, and cannot move, even once it is deleted. Use a new id.`;
      throw invalidField('account', problem);
    } else if (onlyIf && stored) {
      throw new PostriderError('invalid_state', 'The endpoint exists already, and is left as it is.');
    } else if (onlyIf === 'unused') {
      throw new PostriderError('invalid_state', 'The endpoint was deleted, and is left deleted.');
    }
    if (!stored) await makeRoom(transaction, settings);

    const columns = {
      url: settings.url,
      eventTypes: settings.eventTypes && JSON.stringify(settings.eventTypes),
      filter: settings.filter && JSON.stringify(settings.filter),
      description: settings.description,
      metadata: JSON.stringify(settings.metadata),
      locked: Number(settings.locked),
      merchantGuarded: Number(settings.merchantGuarded),
      deactivation: settings.deactivation && JSON.stringify(settings.deactivation),
      searchText: [settings.url, settings.account, settings.description].join(' ').toLowerCase(),
      policy: settings.policy && JSON.stringify(settings.policy),
      maxAttempts: settings.maxAttempts,
      headerNames: JSON.stringify(Object.keys(credentials.headers)),
      credentials: await this.vault.seal({ engine: this.database.engine, sql: transaction }, id, credentials),
      active: Number(settings.active),
      rateLimit: settings.rateLimit,
      maxConcurrency: settings.maxConcurrency,
      updatedAt: Date.now(),
      ...healthAfter(stored, settings),
    };
    const saved = await transaction
      .insertInto('endpoints')
      .values({ ...columns, id, account: settings.account, createdAt: columns.updatedAt })
      .onConflict((conflict) => conflict.column('id').doUpdateSet(columns))
      .returningAll()
      .executeTakeFirstOrThrow();
    if (stored) await adaptLine(transaction, stored, saved);
    return { before, after: this.toEndpoint(saved), secret: credentials.secret };
  }

  private toEndpoint(row: Row<'endpoints'>): Endpoint {
    const { basicAuth, oauth2, tls, secret, retiring } = this.vault.open<Credentials>(row.id, row.credentials);
    const overlapEnd = Math.max(0, ...retiring.map(({ until }) => until));
    const signing = signingOf(secret);
    return {
      ...clearPartOf(row),
      hasBasicAuth: basicAuth !== null,
      hasOauth2: oauth2 !== undefined,
      hasCa: tls?.ca !== undefined,
      hasClientCertificate: tls?.cert !== undefined,
      signing,
      publicKey: signing === 'hmac' ? null : receiversKey(secret),
      oldSecretUntil: overlapEnd > Date.now() ? toIso(overlapEnd) : null,
    };
  }
}

function healthAfter(
  stored: Row<'endpoints'> | undefined,
  { active, url }: EndpointSettings,
): Partial<Row<'endpoints'>> {
  if (!active) return { missedSince: stored?.missedSince ?? stored?.failuresSince ?? Date.now() };
  // Failures from before an activation, or at another address, do not count toward the next deactivation.
  return stored?.active && stored.url === url ? {} : { failuresSince: null, hasLapsed: 0 };
}

/** Whoever is called may be asleep under the old limits, or under a pause that another server asked for. */
async function adaptLine(transaction: Sql, before: Row<'endpoints'>, after: Row<'endpoints'>): Promise<void> {
  if ((['url', 'rateLimit', 'maxConcurrency'] as const).every((field) => before[field] === after[field])) return;
  const line = await LockedLine.lock(transaction, after.id);
  if (before.url !== after.url) await line.release();
  await line.call(true);
}

/** Reads by writing, which takes the rows' locks on both engines; SQLite has no "for update". */
async function lock(transaction: Sql, id: string): Promise<{ owner?: string; stored?: Row<'endpoints'> }> {
  const owners = transaction.updateTable('endpointOwners').set((row) => ({ account: row.ref('account') }));
  const endpoints = transaction.updateTable('endpoints').set((row) => ({ active: row.ref('active') }));
  const owner = (await owners.where('id', '=', id).returning('account').executeTakeFirst())?.account;
  if (owner === undefined) {
    // During an upgrade, a process of the release before may still create an endpoint with no owner.
    const unowned = await transaction.selectFrom('endpoints').select('account').where('id', '=', id).executeTakeFirst();
    if (!unowned) return {};
    await claim(transaction, id, unowned.account);
    return lock(transaction, id);
  }
  return { owner, stored: await endpoints.where('id', '=', id).returningAll().executeTakeFirst() };
}

/** Gives the id to the account. Returns false if it has an owner already. */
async function claim(transaction: Sql, id: string, account: string): Promise<boolean> {
  const insert = transaction.insertInto('endpointOwners').values({ id, account });
  return (
    (
      await insert
        .onConflict((conflict) => conflict.doNothing())
        .returning('id')
        .execute()
    ).length > 0
  );
}

/** Holds an account to its limits, before it gets a new endpoint. */
async function makeRoom(transaction: Sql, { account, merchantGuarded }: EndpointSettings): Promise<void> {
  await lockAccount(transaction, account);
  const { all, unlocked } = await transaction
    .selectFrom('endpoints')
    .select(({ fn }) => [
      fn.countAll<number>().as('all'),
      fn.countAll<number>().filterWhere('locked', '=', 0).as('unlocked'),
    ])
    .where('account', '=', account)
    .executeTakeFirstOrThrow();
  const refuseAt = (limit: number) =>
    invalidField('account', `has ${limit} endpoints, which is the limit. Delete some first.`);
  if (all >= MAX_ENDPOINTS_PER_ACCOUNT) throw refuseAt(MAX_ENDPOINTS_PER_ACCOUNT);
  if (merchantGuarded && unlocked >= MAX_MERCHANT_ENDPOINTS) throw refuseAt(MAX_MERCHANT_ENDPOINTS);
}

function clearPartOf(row: Row<'endpoints'>): ClearEndpoint {
  return {
    id: row.id,
    account: row.account,
    url: row.url,
    eventTypes: row.eventTypes === null ? null : JSON.parse(row.eventTypes),
    filter: row.filter === null ? null : JSON.parse(row.filter),
    description: row.description,
    metadata: JSON.parse(row.metadata),
    locked: row.locked === 1,
    merchantGuarded: row.merchantGuarded === 1,
    deactivation: row.deactivation === null ? null : JSON.parse(row.deactivation),
    policy: row.policy === null ? null : JSON.parse(row.policy),
    maxAttempts: row.maxAttempts,
    headerNames: JSON.parse(row.headerNames),
    active: row.active === 1,
    rateLimit: row.rateLimit,
    maxConcurrency: row.maxConcurrency,
    failingSince: row.failingSince === null ? null : toIso(row.failingSince),
    missedSince: row.missedSince === null ? null : toIso(row.missedSince),
    createdAt: toIso(row.createdAt),
    updatedAt: toIso(row.updatedAt),
  };
}
