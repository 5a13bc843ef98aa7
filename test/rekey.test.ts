import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { describe, expect, inject, test } from 'vitest';
import { openStore } from '../src';
import { replaced } from '../src/admin/endpoint-edits';
import { verify } from '../src/http/verify';
import { createDatabase } from './support/postgres';
import { runCli, serviceSettings, startCli, startService } from './support/processes';
import { startReceiver } from './support/receiver';
import { DELIVERIES, ENCRYPTION_KEY, ENDPOINTS } from './support/rest';
import { scratchDirectory } from './support/scratch';
import { until } from './support/until';

const COUNT = 3000;
const NEW_KEY = 'the new key, with a comma';
const secretOf = (id) => `secret of ${id}`;

describe.concurrent.each(['SQLite', 'PostgreSQL'])('rekey on %s', (engine) => {
  const newDatabase = () =>
    engine === 'SQLite' ? join(scratchDirectory(), 'log.db') : createDatabase(inject('postgresUrl'));
  const add = (store, id, url) =>
    store.endpoints.save(id, () => replaced(undefined, { account: id, url, secret: secretOf(id) }));

  test('is killed halfway under load, and finishes when run again; no attempt fails to sign', async () => {
    const databaseUrl = await newDatabase();
    const receiver = await startReceiver();
    const store = await openStore({ databaseUrl, encryptionKey: ENCRYPTION_KEY });
    for (let first = 0; first < COUNT; first += 100) {
      await store.atomically(async (within) => {
        for (let n = first; n < first + 100; n++) await add(within, `ep${n}`, `${receiver.url}/ep${n}`);
      });
    }
    await store.close();
    const onlyNew = {
      ...serviceSettings(inject('temporalAddress'), databaseUrl, randomUUID()),
      POSTRIDER_ENCRYPTION_KEY: NEW_KEY,
    };
    const env = { ...onlyNew, POSTRIDER_OLD_ENCRYPTION_KEYS: `an older one, ${ENCRYPTION_KEY}` };
    const server = await startService('serve', env);

    let isLoaded = true;
    let sent = 0;
    const load = (async () => {
      while (isLoaded) {
        const endpointId = `ep${(sent++ * 997) % COUNT}`;
        expect((await server.api('POST', DELIVERIES, { endpointId, payload: {} })).status).toBe(202);
        expect(
          (await server.api('PATCH', `${ENDPOINTS}/ep${(sent * 389) % COUNT}`, { description: 'edited' })).status,
        ).toBe(200);
      }
    })();
    const first = startCli(['rekey'], { env });
    await first.printed('Checked');
    await first.stop('SIGKILL');
    for (const encryptionKey of [NEW_KEY, ENCRYPTION_KEY])
      await expect(openStore({ databaseUrl, encryptionKey })).rejects.toThrow('POSTRIDER_OLD_ENCRYPTION_KEYS');
    const { checked, moved } = JSON.parse((await runCli(['rekey', '--json'], { env })).stdout);
    isLoaded = false;
    await load;
    expect([checked, moved > 0 && moved < COUNT]).toEqual([COUNT, true]);

    await until(() => receiver.requests.length >= sent);
    for (const { id, path, body, headers } of receiver.requests)
      expect(verify(body, headers, secretOf(path.slice(1))).id).toBe(id);
    expect((await server.stop()).stdout).not.toContain('attempt not made');
    const after = await openStore({ databaseUrl, encryptionKey: NEW_KEY });
    const all = await after.endpoints.recipients(Array.from({ length: COUNT }, (_, n) => `ep${n}`));
    expect([...all].filter(([id, each]) => each.credentials().secret === secretOf(id))).toHaveLength(COUNT);
    expect((await after.audit.list({}, { limit: 250 })).data.map(({ action }) => action)).toContain(
      'encryption_key.replace',
    );
    await after.close();
    await expect(openStore({ databaseUrl, encryptionKey: ENCRYPTION_KEY })).rejects.toMatchObject({
      code: 'invalid_settings',
    });
  });

  test('lets processes be restarted one by one before it, and stops one that was forgotten', async () => {
    const databaseUrl = await newDatabase();
    const forgotten = await startService(
      'serve',
      serviceSettings(inject('temporalAddress'), databaseUrl, randomUUID()),
    );
    const restarted = await openStore({ databaseUrl, encryptionKey: NEW_KEY, oldEncryptionKeys: [ENCRYPTION_KEY] });
    await add(restarted, 'new', 'https://shop.example');
    expect((await forgotten.api('GET', `${ENDPOINTS}/new/secret`)).body).toEqual({ secret: secretOf('new') });
    for await (const { total } of restarted.rekey()) expect(total).toBe(1);
    expect(await forgotten.exited).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('POSTRIDER_ENCRYPTION_KEY'),
    });
    await restarted.close();
  });
});
