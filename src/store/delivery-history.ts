import { type Expression, type SqlBool, sql } from 'kysely';
import { type Attempt, type DeliveryRecord, type DeliveryState, STATUSES, WAITING_STATUSES } from '../core/delivery';
import type { DeliveryFilter, Page, PageQuery } from '../core/filter';
import { upcomingAttempts } from '../core/schedule';
import type { Database } from './database';
import { type RequestOptions, toAttempt, toPresentState, toState } from './delivery-rows';
import { beyond, type Order, toPage } from './paging';
import type { Expressions, Row } from './tables';

export interface HistoryFilter extends DeliveryFilter {
  /** Last changed before this time. */
  updatedBefore?: number;
  /** Its next attempt was due before this time. */
  dueBefore?: number;
}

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
    return toPage(await this.rows(filter, page, 'desc'), page.limit, toPresentState);
  }

  /** Oldest first and as stored, for work over many deliveries. */
  async walk(filter: HistoryFilter, page: PageQuery): Promise<Page<DeliveryState>> {
    return toPage(await this.rows(filter, page, 'asc'), page.limit, toState);
  }

  async count(filter: DeliveryFilter): Promise<number> {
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
    const attempts = (await this.attempts(id)).filter(
      ({ round, number }) => round < row.round || (round === row.round && number <= row.attemptCount),
    );
    const state = toPresentState(row);
    const { policy }: RequestOptions = JSON.parse(row.options);
    return { ...state, body: row.body.toString(), attempts, upcoming: upcomingAttempts(state, policy.backoff) };
  }

  async attempts(id: string): Promise<Attempt[]> {
    const query = this.database.sql.selectFrom('attempts').selectAll().where('deliveryId', '=', id);
    return (await query.orderBy('round').orderBy('number').execute()).map(toAttempt);
  }

  /** The endpoints and accounts that take no deliveries, but still have some waiting. */
  async blockedScopes(): Promise<({ endpointId: string } | { account: string })[]> {
    const waiting = this.database.sql.selectFrom('deliveries').distinct().where('status', 'in', WAITING_STATUSES);
    const endpoints = await waiting
      .leftJoin('endpoints', 'endpoints.id', 'endpointId')
      .select('endpointId')
      .where('endpointId', 'is not', null)
      .where((row) => row(row.fn.coalesce('active', row.lit(0)), '=', 0))
      .$narrowType<{ endpointId: string }>()
      .execute();
    const accounts = await waiting
      .innerJoin('accounts', 'accounts.id', 'account')
      .select('accounts.id as account')
      .where('webhooksSupported', '=', 0)
      .where('kind', '=', 'webhook')
      .execute();
    return [...endpoints, ...accounts];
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
    const { since, until, updatedBefore, dueBefore } = filter;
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
    if (dueBefore) conditions.push(sql`next_attempt_at < ${dueBefore}`);
    return row.and(conditions);
  }
}
