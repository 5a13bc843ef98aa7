import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { openStore } from '../src';
import { makeAuthority } from './support/certificate';
import { startPostgres } from './support/postgres';
import { scratchDirectory } from './support/scratch';

test('a PostgreSQL with a private authority is refused with what to write, and that works', async () => {
  const [postgres, authority] = [await startPostgres(), makeAuthority()];
  await postgres.useCertificate(authority.issue('db', 'DNS:localhost'));
  const open = (query) =>
    openStore({ databaseUrl: postgres.url.replace('127.0.0.1', 'localhost') + query, encryptionKey: 'key' });
  const { message } = await open('?sslmode=require').catch((error) => error);
  const ca = join(scratchDirectory(), 'ca.pem');
  writeFileSync(ca, authority.ca);
  const store = await open(/\?\S+\.pem/.exec(message)[0].replace('/path/to/ca.pem', ca));
  expect(await store.isReachable()).toBe(true);
  await store.close();
  await postgres.remove();
});
