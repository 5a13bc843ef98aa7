import { join } from 'node:path';
import { setImmediate } from 'node:timers/promises';
import Sqlite from 'better-sqlite3';
import { request } from 'undici';
import { BUILT_IN_POLICIES } from '../../src/core/policies';
import { requestHeaders } from '../../src/http/request-headers';
import { SIGNING_SECRET } from '../../test/support/rest';

// The job that every baseline does: sign, POST, and log the attempt durably.

export interface Webhook {
  id: string;
  url: string;
  body: string;
}

const database = new Sqlite(join(process.cwd(), 'log.db'));
database.pragma('journal_mode = WAL');
database.pragma('synchronous = FULL');
database.exec('create table attempts (id text primary key, url text, body text, status integer, at integer)');
const insert = database.prepare('insert or replace into attempts values (?, ?, ?, ?, ?)');

export async function post({ id, url, body }: Webhook): Promise<number> {
  const message = { id, eventType: null, body: Buffer.from(body), headers: [] };
  const headers = requestHeaders(message, BUILT_IN_POLICIES.standard, [SIGNING_SECRET], Date.now());
  const answer = await request(url, { method: 'POST', headers, body });
  await answer.body.dump();
  if (answer.statusCode >= 300) throw new Error(`The receiver answered ${answer.statusCode}.`);
  return answer.statusCode;
}

export async function log({ id, url, body }: Webhook, status: number): Promise<void> {
  insert.run(id, url, body, status, Date.now());
}

const waiting: Parameters<typeof log>[] = [];
let commit: Promise<void> | undefined;

/** As `log`, in one commit with the others that end at the same time. */
export function logTogether(...entry: Parameters<typeof log>): Promise<void> {
  waiting.push(entry);
  commit ??= setImmediate().then(() => {
    commit = undefined;
    database.transaction(() => {
      for (const each of waiting.splice(0)) void log(...each);
    })();
  });
  return commit;
}
