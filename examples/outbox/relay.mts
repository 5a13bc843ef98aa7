// Hands the outbox's rows to Postrider, and deletes them only afterwards. Killed in between, it hands them over again,
// and their keys make that send nothing new.
import { setTimeout } from 'node:timers/promises';
import pg from 'pg';
import { connect } from 'postrider/client';

interface Row {
  position: string;
  key: string;
  account: string;
  event_type: string;
  body: string;
}

const postrider = await connect();
const database = new pg.Client(process.env.APP_DATABASE_URL);
await database.connect();
console.log('Relaying the outbox.');

for (;;) {
  await database.query('begin');
  // No cursor is kept, since a transaction that began earlier may commit a lower position later.
  const { rows } = await database.query<Row>(
    'select * from outbox order by position limit 1000 for update skip locked',
  );
  await postrider.publishMany(
    rows.map(({ key, account, event_type, body }) => ({ account, eventType: event_type, body, idempotencyKey: key })),
  );
  await database.query('delete from outbox where position = any($1)', [rows.map(({ position }) => position)]);
  await database.query('commit');
  if (rows.length > 0) console.log(`Published ${rows.length}.`);
  else await setTimeout(200);
}
