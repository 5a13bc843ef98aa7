import type { EventType } from '../core/event';
import type { Database } from './database';
import type { Row } from './tables';

/** The catalogue. */
export class EventTypes {
  constructor(private readonly database: Database) {}

  async put(row: Row<'eventTypes'>): Promise<EventType> {
    await this.database.sql
      .insertInto('eventTypes')
      .values(row)
      .onConflict((conflict) => conflict.column('name').doUpdateSet(row))
      .execute();
    return toEventType(row);
  }

  async find(name: string): Promise<EventType | undefined> {
    const row = await this.database.sql
      .selectFrom('eventTypes')
      .selectAll()
      .where('name', '=', name)
      .executeTakeFirst();
    return row && toEventType(row);
  }

  async list(): Promise<EventType[]> {
    return (await this.database.sql.selectFrom('eventTypes').selectAll().orderBy('name').execute()).map(toEventType);
  }

  /** Returns false if there was none. */
  async delete(name: string): Promise<boolean> {
    return (
      (await this.database.sql.deleteFrom('eventTypes').where('name', '=', name).executeTakeFirst()).numDeletedRows > 0
    );
  }
}

function toEventType({ name, description, example }: Row<'eventTypes'>): EventType {
  return { name, description, example: example === null ? null : JSON.parse(example), exampleText: example };
}
