import { sql } from 'kysely';
import type { EventFilter, EventSummary, Recipient } from '../core/event';
import type { Page, PageQuery } from '../core/page';
import type { EventRequest } from '../core/request';
import { toIso } from '../core/time';
import type { Database } from './database';
import { beyond, type Order, toPage } from './paging';
import { type Columns, insertRows, overIds } from './sets';
import type { Row } from './tables';

export interface StoredEvent {
  id: string;
  request: EventRequest;
  createdAt: number;
  /** Those that it had when it was published, by endpoint id. */
  recipients: Recipient[];
  replays: Recipient[];
}

const SUMMARY = ['id', 'account', 'eventType', 'reference', 'orderingKey', 'recipientCount', 'createdAt'] as const;
const COLUMNS = {
  ...{ id: 'text', account: 'text', eventType: 'text', reference: 'text', orderingKey: 'text', contentType: 'text' },
  ...{ recipientCount: 'integer', createdAt: 'bigint', recipients: 'text', body: 'bytea', traceparent: 'text' },
} satisfies Columns<Row<'events'>>;

export class Events {
  constructor(private readonly database: Database) {}

  /** Returns the ids that were free. */
  async insert(events: StoredEvent[]): Promise<Set<string>> {
    if (events.length === 0) return new Set();
    const rows = events.map(({ id, request, createdAt, recipients }) => {
      const { account, eventType, reference, orderingKey, contentType, traceparent } = request;
      const content = {
        recipientCount: recipients.length,
        recipients: toLines(recipients),
        body: Buffer.from(request.body),
      };
      return { id, account, eventType, reference, orderingKey, contentType, traceparent, createdAt, ...content };
    });
    const added = await this.database.write((transaction) =>
      insertRows<(typeof rows)[number], { id: string }>(
        transaction,
        'events',
        COLUMNS,
        rows,
        'on conflict do nothing returning id',
      ),
    );
    return new Set(added.map(({ id }) => id));
  }

  async findAll(ids: string[]): Promise<Map<string, StoredEvent>> {
    const rows = await overIds<Row<'events'>>(
      this.database.sql,
      ids,
      (list) => `select * from events where id in ${list}`,
    );
    return new Map(rows.map((row) => [row.id, toStored(row)]));
  }

  async delete(ids: string[]): Promise<void> {
    await overIds(this.database.sql, ids, (list) => `delete from events where id in ${list}`);
  }

  async addReplay(id: string, recipient: Recipient): Promise<void> {
    await this.database.write((transaction) =>
      transaction
        .updateTable('events')
        .set({ replays: sql`replays || ${toLines([recipient])}` })
        .where('id', '=', id)
        .execute(),
    );
  }

  /** Release 0.1.0 stored none. */
  async storedSince(): Promise<number> {
    const query = this.database.sql.selectFrom('meta').select('value').where('name', '=', 'events_stored_since');
    return Number((await query.executeTakeFirstOrThrow()).value);
  }

  /** Newest first. */
  async list(filter: EventFilter, page: PageQuery): Promise<Page<EventSummary>> {
    const rows = await this.matching(filter, page, 'desc').select(SUMMARY).execute();
    return toPage(rows, page.limit, (row) => ({ ...row, createdAt: toIso(row.createdAt) }));
  }

  /** Oldest first. */
  async walk(filter: EventFilter, page: PageQuery): Promise<Page<StoredEvent>> {
    return toPage(await this.matching(filter, page, 'asc').selectAll().execute(), page.limit, toStored);
  }

  private matching({ since, until, ...equal }: EventFilter, { limit, cursor }: PageQuery, order: Order) {
    let query = this.database.sql.selectFrom('events');
    const given = (['reference', 'account', 'eventType'] as const).filter((column) => equal[column] !== undefined);
    for (const [index, column] of given.entries()) {
      // SQLite has no statistics to choose an index by. A unary plus keeps it from all but the narrowest.
      const prefix = sql.raw(this.database.engine === 'sqlite' && index > 0 ? '+' : '');
      query = query.where((row) => sql<boolean>`${prefix}${row.ref(column)} = ${equal[column]}`);
    }
    if (since) query = query.where('createdAt', '>=', Date.parse(since));
    if (until) query = query.where('createdAt', '<', Date.parse(until));
    if (cursor !== undefined) query = query.where(beyond(cursor, order));
    return query
      .orderBy('createdAt', order)
      .orderBy('id', order)
      .limit(limit + 1);
  }
}

function toStored(row: Row<'events'>): StoredEvent {
  const { id, account, eventType, createdAt } = row;
  const labels = {
    reference: row.reference ?? undefined,
    orderingKey: row.orderingKey ?? undefined,
    contentType: row.contentType ?? undefined,
    traceparent: row.traceparent ?? undefined,
  };
  const request = { account, eventType, ...labels, body: row.body.toString() };
  return { id, request, createdAt, recipients: fromLines(row.recipients), replays: fromLines(row.replays) };
}

function toLines(recipients: Recipient[]): string {
  return recipients.map(({ id, endpointId }) => `${id} ${endpointId}\n`).join('');
}

/** A step that was repeated may have added its line twice. */
function fromLines(text: string): Recipient[] {
  return [...new Set(text.split('\n').slice(0, -1))].map((line) => {
    const [id = '', endpointId = ''] = line.split(' ');
    return { id, endpointId };
  });
}
