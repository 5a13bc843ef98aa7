// A receiver that believes only signed requests, and takes each webhook once however often it arrives.
import Database from 'better-sqlite3';
import express, { type ErrorRequestHandler } from 'express';
import { VerificationError, verify } from 'postrider/verify';

const { PORT = '9000', WEBHOOK_SECRET, INBOX_FILE = ':memory:' } = process.env;
if (!WEBHOOK_SECRET) throw new Error('Set WEBHOOK_SECRET to the signing secret.');

// One write both stores a webhook and finds a duplicate, so neither a crash nor a race can come between the two.
// Slow work belongs in a job that reads this table.
const database = new Database(INBOX_FILE);
database.exec('create table if not exists inbox (id text primary key, body blob not null)');
const store = database.prepare('insert into inbox (id, body) values (?, ?) on conflict do nothing');

const app = express();

// The signature covers the bytes as they were sent, so express.json() must not get to them first.
app.post('/', express.raw({ type: () => true, limit: '512kb' }), (request, response) => {
  const body: Buffer = request.body ?? Buffer.alloc(0);
  const { id } = verify(body, request.headers, WEBHOOK_SECRET);
  const isNew = store.run(id, body).changes === 1;
  console.log(isNew ? `Accepted ${id}: ${body}` : `Dropped a duplicate of ${id}`);
  // A duplicate is a success too, or the sender would keep trying.
  response.sendStatus(204);
});

const onError: ErrorRequestHandler = (error, _request, response, next) => {
  if (!(error instanceof VerificationError)) return next(error);
  console.log(`Refused a request: ${error.message}`);
  response.status(401).json({ code: error.code });
};
app.use(onError);

app.listen(Number(PORT), '127.0.0.1', (error) => {
  if (error) throw error;
  console.log(`Receiving on http://127.0.0.1:${PORT}`);
});
