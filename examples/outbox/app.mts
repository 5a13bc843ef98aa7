// An application that records a payment and its event in one transaction. If that rolls back, no event is ever sent.
import pg from 'pg';

const [paymentId = 'pay_1', ending = 'commit'] = process.argv.slice(2);
const database = new pg.Client(process.env.APP_DATABASE_URL);
await database.connect();
await database.query(`
  create table if not exists payments (id text primary key);
  create table if not exists outbox (
    position bigserial primary key,
    key uuid not null default gen_random_uuid(),
    account text not null,
    event_type text not null,
    body text not null
  )`);

await database.query('begin');
await database.query('insert into payments (id) values ($1)', [paymentId]);
await database.query('insert into outbox (account, event_type, body) values ($1, $2, $3)', [
  'shop',
  'payment.confirmed',
  JSON.stringify({ paymentId }),
]);
await database.query(ending === 'rollback' ? 'rollback' : 'commit');
await database.end();
console.log(`${paymentId}: ${ending}`);
