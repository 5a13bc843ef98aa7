import { type Expression, type SqlBool, sql } from 'kysely';
import {
  type Attempt,
  type DeliveryRecord,
  type DeliveryState,
  isFinal,
  STATUSES,
  WAITING_STATUSES,
} from '../core/delivery';
import type { DeliveryFilter } from '../core/filter';
import type { Page, PageQuery } from '../core/page';
import { upcomingAttempts } from '../core/schedule';
import type { Database } from './database';
import { batchOf, type RequestOptions, toAttempt, toPresentState, toState } from './delivery-rows';
import { waitsOf } from './lines';
import { attemptCursor, beforeAttempt, beyond, type Order, toPage } from './paging';
import type { Expressions, Row } from './tables';

export interface HistoryFilter extends DeliveryFilter {
  /** Last changed before this time. */
  updatedBefore?: number;
  updatedSince?: number;
  /** Its next attempt was due before this time, and it is not waiting in a line. */
  dueBefore?: number;
  /** Leaves out those that upkeep has put off until after this time. */
  lookAt?: number;
}

/** A whole round, unless its answers are long. */
const MAX_ATTEMPTS_READ = 100;
const MAX_ANSWER_BYTES_READ = 512 * 1024;

const EQUALITIES = ['reference', 'endpointId', 'account', 'eventType', 'kind'] as const;

/** The columns that each index begins with, the narrowest first. */
const INDEXES: (typeof EQUALITIES)[number][][] = [
  ['reference'],
  ['endpointId', 'eventType'],
  ['endpointId'],
  ['account', 'eventType'],
  ['account', 'kind'],
  ['account'],
  ['eventType'],
  ['kind'],
];

/** The reads of the delivery log. */
export class DeliveryHistory {
  constructor(private readonly database: Database) {}

  /** Newest first, as people see it: a retry that was accepted shows as its new round. */
  async list(filter: DeliveryFilter, page: PageQuery): Promise<Page<DeliveryState>> {
    const rows = await this.rows(filter, page, 'desc');
    return toPage(rows, page.limit, await this.presenter(rows));
  }

  /** Oldest first and as stored, for work over many deliveries. */
  async walk(filter: HistoryFilter, page: PageQuery): Promise<Page<DeliveryState>> {
    return toPage(await this.rows(filter, page, 'asc'), page.limit, toState);
  }

  async count(filter: HistoryFilter): Promise<number> {
    const { count } = await this.database.sql
      .selectFrom('deliveries')
      .select((row) => row.fn.countAll<number>().as('count'))
      .where('status', 'in', filter.status ?? STATUSES)
      .where((row) => this.matches(row, filter))
      .executeTakeFirstOrThrow();
    return count;
  }

  async read(id: string): Promise<DeliveryRecord | undefined> {
    const row = await this.database.sql
      .selectFrom('deliveries')
      .innerJoin('requests', 'deliveryId', 'id')
      .selectAll()
      .where('id', '=', id)
      .executeTakeFirst();
    if (!row) return undefined;
    // An attempt that ended between the two queries would contradict the state.
    const cursor = attemptCursor({ round: row.round, number: row.attemptCount + 1 });
    const { data, nextCursor: attemptsCursor } = await this.attempts(id, { limit: MAX_ATTEMPTS_READ, cursor });
    const state = (await this.presenter([row]))(row);
    const { policy }: RequestOptions = JSON.parse(row.options);
    return {
      ...state,
      body: row.body.toString(),
      isCancelPending: row.cancelAskedIn === row.round && !isFinal(state),
      workflowId: batchOf(row) ?? id,
      attempts: data.reverse(),
      attemptsCursor,
      upcoming: upcomingAttempts(state, policy.backoff),
    };
  }

  /** Newest first. A page ends early once its answers are large. */
  async attempts(id: string, { limit, cursor }: PageQuery): Promise<Page<Attempt>> {
    const rows = await this.database.sql
      .selectFrom('attempts')
      .selectAll()
      .where('deliveryId', '=', id)
      .$if(cursor !== undefined, (query) => query.where(beforeAttempt(cursor ?? '')))
      .orderBy('round', 'desc')
      .orderBy('number', 'desc')
      .limit(limit + 1)
      .execute();
    let bytes = 0;
    const page = rows.slice(0, limit).filter(({ responseBody }) => {
      bytes += responseBody?.length ?? 0;
      return bytes <= MAX_ANSWER_BYTES_READ;
    });
    const last = page.length < rows.length ? page.at(-1) : undefined;
    return { data: page.map(toAttempt), nextCursor: last ? attemptCursor(last) : null };
  }

  /** The endpoints and accounts that take no deliveries, but still have some waiting. */
  async blockedScopes(): Promise<({ endpointId: string } | { account: string })[]> {
    const { sql: db } = this.database;
    const waiting = db.selectFrom('deliveries').select('status').where('status', 'in', WAITING_STATUSES);
    const endpoints = await db
      .selectFrom('endpointOwners as owners')
      .leftJoin('endpoints', 'endpoints.id', 'owners.id')
      .select('owners.id as endpointId')
      .where((row) => row(row.fn.coalesce('active', row.lit(0)), '=', 0))
      .where((row) => row.exists(waiting.where('endpointId', '=', sql.ref<string>('owners.id'))))
      .execute();
    const accounts = await db
      .selectFrom('accounts')
      .select('id as account')
      .where('webhooksSupported', '=', 0)
      .where((row) =>
        row.exists(waiting.where('account', '=', sql.ref<string>('accounts.id')).where('kind', '=', 'webhook')),
      )
      .execute();
    return [...endpoints, ...accounts];
  }

  private async presenter(rows: Row<'deliveries'>[]): Promise<(row: Row<'deliveries'>) => DeliveryState> {
    const waits = await waitsOf(this.database.sql, rows);
    return (row) => ({ ...toPresentState(row), waitingFor: waits.get(row.id) ?? null });
  }

  /** Takes one page from each status's range of an index, and merges them. */
  private rows(filter: HistoryFilter, { limit, cursor }: PageQuery, order: Order): Promise<Row<'deliveries'>[]> {
    const { sql: db } = this.database;
    const ranges = [...new Set(filter.status ?? STATUSES)].map((status) => {
      const range = db
        .selectFrom('deliveries')
        .selectAll()
        .where('status', '=', status)
        .where((row) => this.matches(row, filter))
        .$if(cursor !== undefined, (query) => query.where(beyond(cursor ?? '', order)))
        .orderBy('createdAt', order)
        .orderBy('id', order)
        .limit(limit + 1);
      return db.selectFrom(range.as('one_status')).selectAll();
    });
    return db
      .selectFrom(ranges.reduce((all, range) => all.unionAll(range)).as('merged'))
      .selectAll()
      .orderBy('createdAt', order)
      .orderBy('id', order)
      .limit(limit + 1)
      .execute();
  }

  private matches(row: Expressions<'deliveries'>, filter: HistoryFilter): Expression<SqlBool> {
    const { since, until, updatedBefore, updatedSince, dueBefore, lookAt } = filter;
    const best = INDEXES.find((columns) => columns.every((column) => filter[column] !== undefined));
    const conditions = EQUALITIES.flatMap((column) => {
      const value = filter[column];
      if (value === undefined) return [];
      // SQLite has no statistics to choose an index by. A unary plus keeps it from using a column.
      const prefix = sql.raw(this.database.engine === 'sqlite' && !best?.includes(column) ? '+' : '');
      // The kind is a literal, or the partial indexes of submissions would not apply.
      return sql<SqlBool>`${prefix}${row.ref(column)} = ${column === 'kind' ? sql.lit(value) : value}`;
    });
    if (since) conditions.push(sql`created_at >= ${Date.parse(since)}`);
    if (until) conditions.push(sql`created_at < ${Date.parse(until)}`);
    if (updatedBefore) conditions.push(sql`created_at < ${updatedBefore} and updated_at < ${updatedBefore}`);
    if (dueBefore) {
      const isInLine = sql`exists (select 1 from places where delivery_id = id and stage not in ('head', 'behind'))`;
      conditions.push(sql`next_attempt_at < ${dueBefore} and not ${isInLine}`);
    }
    if (updatedSince) conditions.push(sql`updated_at >= ${updatedSince}`);
    if (lookAt) conditions.push(sql`coalesce(look_again_at, 0) <= ${lookAt}`);
    return row.and(conditions);
  }
}
