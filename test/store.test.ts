import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import fc from 'fast-check';
import { afterAll, beforeAll, describe, expect, inject, test } from 'vitest';
import { KINDS, STATUSES } from '../src/core/delivery';
import { BUILT_IN_POLICIES } from '../src/core/policies';
import { afterAttempt, afterCommands, initialState } from '../src/core/transitions';
import { openDatabase, openStore } from '../src/store/store';
import { createDatabase } from './support/postgres';
import { ROOT, startProcess } from './support/processes';
import { ENCRYPTION_KEY } from './support/rest';
import { scratchDirectory } from './support/scratch';

const NEW_DATABASE = {
  SQLite: async () => `sqlite:${join(scratchDirectory(), 'new folder', 'log.db')}`,
  PostgreSQL: () => createDatabase(inject('postgresUrl')),
};
const options = { policy: BUILT_IN_POLICIES.standard };
const url = 'https://shop.example/';

function stateWith(fields = {}) {
  const identity = {
    id: randomUUID(),
    kind: 'webhook',
    policy: 'standard',
    maxAttempts: 3,
    createdAt: new Date().toISOString(),
  };
  return { ...initialState(identity, { url }), ...fields };
}

function attemptWith(fields = {}) {
  const answer = { statusCode: 500, error: null, mayHaveArrived: false, location: null, responseBody: 'a\0€' };
  return { round: 1, number: 1, url, startedAt: new Date().toISOString(), durationMs: 20, ...answer, ...fields };
}

describe.each(Object.keys(NEW_DATABASE))('the store on %s', (engine) => {
  let store;
  let databaseUrl;
  const insert = (state, body = '{}') => store.log.insert(state, options, Buffer.from(body));
  const addEndpoint = (id, settings = {}) =>
    store.endpoints.save(id, () => ({
      settings: {
        account: id,
        url,
        ...{ filter: null, description: null, metadata: {}, locked: true, merchantGuarded: false, deactivation: null },
        active: true,
        eventTypes: null,
        policy: null,
        maxAttempts: null,
        rateLimit: null,
        maxConcurrency: null,
        ...settings,
      },
      credentials: { secret: 's', retiring: [], headers: { A: 'b' }, basicAuth: null },
    }));

  beforeAll(async () => {
    databaseUrl = await NEW_DATABASE[engine]();
    store = await openStore({ databaseUrl, encryptionKey: ENCRYPTION_KEY });
  });
  afterAll(() => store.close());

  test('is migrated by several processes that start at once', async () => {
    const settings = JSON.stringify({ databaseUrl: await NEW_DATABASE[engine](), encryptionKey: ENCRYPTION_KEY });
    const script = `const { openStore } = require('./dist/src/store/store');
      setTimeout(() => openStore(${settings}).then((store) => store.close()), ${Date.now() + 1500} - Date.now())`;
    const runs = await Promise.all(
      [1, 2, 3, 4].map(() => startProcess(process.execPath, ['-e', script], { cwd: ROOT }).exited),
    );
    expect(runs).toEqual(Array(4).fill({ code: 0, stdout: '', stderr: expect.any(String) }));
  });

  test('refuses another encryption key, and a schema from a later release', async () => {
    await expect(openStore({ databaseUrl, encryptionKey: 'another' })).rejects.toThrow(
      'POSTRIDER_ENCRYPTION_KEY is not the key',
    );
    const later = { databaseUrl: await NEW_DATABASE[engine](), encryptionKey: ENCRYPTION_KEY };
    await (await openStore(later)).close();
    const { sql } = await openDatabase(later.databaseUrl);
    await sql.updateTable('meta').set({ value: '99' }).where('name', '=', 'schema').execute();
    await sql.destroy();
    await expect(openStore(later)).rejects.toThrow('Upgrade Postrider');
  });

  test('keeps a delivery whole, and a repeated or overtaken write changes nothing', async () => {
    await addEndpoint('whole');
    const state = stateWith({
      endpointId: 'whole',
      reference: "'; drop table deliveries; --",
      expiresAt: '2999-01-01T00:00:00.000Z',
    });
    expect([await insert(state, 'a\0€'), await insert(state, 'other')]).toEqual([true, false]);
    const attempt = attemptWith({ error: { code: 'reset', message: 'Reset.' }, mayHaveArrived: true });
    const failed = afterAttempt(
      state,
      attempt,
      { outcome: 'retry', result: { orderId: null, statusCode: 500, body: '\0' } },
      5000,
    );
    const change = async (next, attempt?) =>
      (await store.log.change([{ seen: state, next, attempt }])).states.get(state.id);
    const record = () => change(failed, attempt);
    expect((await Promise.all([record(), record()])).filter(Boolean)).toEqual([failed]);
    expect(await change(afterCommands(state, [{ type: 'cancel' }], Date.now()))).toBeUndefined();
    expect(await store.history.read(state.id)).toEqual({
      ...failed,
      body: 'a\0€',
      attempts: [attempt],
      attemptsCursor: null,
      workflowId: state.id,
      isCancelPending: false,
      upcoming: expect.any(Array),
    });
    expect((await store.stats.withHealth([{ id: 'whole' }]))[0].health).toEqual({
      successes: 0,
      failures: 1,
      meanDurationMs: 20,
    });
    expect((await store.stats.byHour('whole', 3)).reduce((sum, hour) => sum + hour.failures, 0)).toBe(1);
  });

  test("does not let one write's fault fail its neighbours", async () => {
    const states = [stateWith(), stateWith({ policy: null }), stateWith()];
    const outcomes = await Promise.allSettled(states.map((state) => insert(state)));
    expect(outcomes.map(({ value }) => value)).toEqual([true, undefined, true]);
  });

  test('lists, walks and counts exactly what matches any filter, page by page', async () => {
    const epoch = Date.parse('2020-01-01T00:00:00Z');
    const time = fc.integer({ min: 0, max: 20 }).map((ms) => new Date(epoch + ms).toISOString());
    const label = fc.constantFrom('a', 'b');
    const columns = {
      kind: fc.constantFrom(...KINDS),
      account: label,
      endpointId: label,
      eventType: label,
      reference: label,
    };
    const row = fc.record({ ...columns, status: fc.constantFrom(...STATUSES), createdAt: time });
    const states = fc
      .sample(row, { seed: 1, numRuns: 150 })
      .map((fields, n) => stateWith({ ...fields, id: `m${1000 + n}` }));
    await Promise.all(states.map((state) => insert(state)));
    states.sort((a, b) => (a.createdAt + a.id < b.createdAt + b.id ? -1 : 1));

    async function allPages(read, filter, limit) {
      const ids = [];
      for (let page = { nextCursor: undefined }; page.nextCursor !== null; ids.push(...page.data.map(({ id }) => id))) {
        page = await store.history[read](filter, { limit, cursor: page.nextCursor });
      }
      return ids;
    }
    const filters = fc.record(
      { ...columns, status: fc.subarray([...STATUSES], { minLength: 1 }), since: time, until: time },
      { requiredKeys: ['until'] },
    );
    const matchesModel = fc.asyncProperty(filters, fc.integer({ min: 3, max: 40 }), async (filter, limit) => {
      const { status = STATUSES, since = '', until, ...equal } = filter;
      const expected = states
        .filter((state) => status.includes(state.status) && state.createdAt >= since && state.createdAt < until)
        .filter((state) => Object.entries(equal).every(([column, value]) => state[column] === value))
        .map(({ id }) => id);
      expect(await allPages('walk', filter, limit)).toEqual(expected);
      expect(await allPages('list', filter, limit)).toEqual(expected.toReversed());
      expect(await store.history.count(filter)).toBe(expected.length);
    });
    await fc.assert(matchesModel, { seed: 1, numRuns: 100 });
    for (const id of ['a', 'b']) await addEndpoint(id, { active: false });
    await store.endpoints.delete('b');
    expect(await store.history.blockedScopes()).toEqual(
      expect.arrayContaining([{ endpointId: 'a' }, { endpointId: 'b' }]),
    );
    expect(
      await store.retention.deleteDeliveries(
        states.map(({ id }) => id),
        Date.now() + 1000,
      ),
    ).toBe(150);
  });

  test('loses no edit of an endpoint to another at the same time', async () => {
    await addEndpoint('edited', { maxAttempts: 1, eventTypes: ['paid'] });
    const increment = ({ settings, credentials }) => ({
      credentials,
      settings: { ...settings, maxAttempts: settings.maxAttempts + 1 },
    });
    await Promise.all(Array.from({ length: 20 }, () => store.endpoints.save('edited', increment)));
    const recipient = (await store.endpoints.recipients(['edited'])).get('edited');
    expect([recipient.maxAttempts, recipient.credentials().headers]).toEqual([21, { A: 'b' }]);
    expect(
      await store.endpoints.subscribers(['paid', 'sent'].map((eventType) => ({ account: 'edited', eventType }))),
    ).toEqual([['edited'], []]);
  });

  test('keeps failures for alerts, each once, and tokens until they expire', async () => {
    const state = stateWith();
    for (const round of [1, 1, 2])
      await store.failures.add('there', { ...state, round }, round === 1 ? 'exhausted' : 'endpoint_inactive');
    expect(await store.failures.unreported('there', Date.now())).toMatchObject({
      count: 2,
      byReason: { exhausted: 1, endpoint_inactive: 1 },
    });
    await store.failures.markReported('there', Date.now());
    expect((await store.failures.unreported('there', Date.now())).count).toBe(0);
    const tokens = [
      await store.accounts.issueToken('a', Date.now() + 60_000),
      await store.accounts.issueToken('a', Date.now() - 1),
    ];
    await store.retention.deleteLeftovers(Date.now());
    expect(await Promise.all(tokens.map((token) => store.accounts.grantOf(token)))).toEqual([
      { account: 'a', access: 'retry' },
      undefined,
    ]);
  });
});
