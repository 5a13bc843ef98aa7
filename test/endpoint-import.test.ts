import { describe, expect, test } from 'vitest';
import { signingSecrets } from '../src/core/credentials';
import { ENDPOINTS } from './support/rest';
import { useStack } from './support/stack';

const stack = useStack();
const SETTINGS = { account: 'shop', url: 'https://shop.example/hooks', secret: 'leaked', active: true };
const CHANGES = { url: 'https://shop.example/new', headers: { 'X-Key': 'k' }, rateLimit: 2, active: false };

const call = (method: string, path: string, body?: object) => stack.api(method, `${ENDPOINTS}/${path}`, body);
const rotate = (id: string, overlapMs = 0) => call('POST', `${id}/rotate-secret`, { secret: 'fresh', overlapMs });
const secretsOf = async (id: string) =>
  signingSecrets((await stack.store.endpoints.recipients([id])).get(id).credentials(), Date.now());
const importIds = (ids: string[], ...flags: string[]) =>
  stack.cli(['endpoints', 'import', '-', ...flags], ids.map((id) => JSON.stringify({ id, ...SETTINGS })).join('\n'));

describe.concurrent('a rerun of an import', () => {
  test('undoes no later change, and says which lines it left', async () => {
    await importIds(['changed', 'same', 'deleted', 'also-same']);
    await rotate('changed');
    const changed = (await call('PATCH', 'changed', CHANGES)).body;
    await call('DELETE', 'deleted');

    const rerun = await importIds(['changed', 'same', 'deleted', 'also-same', 'added']);
    expect((await call('GET', 'changed')).body).toEqual(changed);
    expect(await secretsOf('changed')).toEqual(['fresh']);
    expect((await call('GET', 'deleted')).status).toBe(404);
    expect(rerun).toMatchObject({ code: 0, stdout: '1 created, 0 updated, 4 left as they are, 0 refused.\n' });
    expect(rerun.stderr).toMatch(/\nlines 1-2, 4: .*exists already.*\nline 3: .*was deleted.*\n.*--overwrite/);
    expect(JSON.parse((await importIds(['deleted'], '--json')).stdout)).toEqual({
      created: 0,
      updated: 0,
      left: 1,
      notes: [{ line: 1, message: expect.stringContaining('was deleted') }],
      errors: [],
    });
  });

  test('with --overwrite restores all but a secret that was rotated out, and says so', async () => {
    await importIds(['replaced', 'revived']);
    await rotate('replaced');
    await call('PATCH', 'replaced', CHANGES);
    await call('DELETE', 'revived');

    const rerun = await importIds(['replaced', 'revived'], '--overwrite');
    expect(rerun).toMatchObject({ code: 0, stdout: '1 created, 1 updated, 0 left as they are, 0 refused.\n' });
    expect(rerun.stderr).toMatch(/\nline 1: .*rotated out/);
    const restored = { url: SETTINGS.url, headerNames: [], rateLimit: null, active: true };
    expect((await call('GET', 'replaced')).body).toMatchObject(restored);
    expect([await secretsOf('replaced'), await secretsOf('revived')]).toEqual([['fresh'], ['leaked']]);
  });

  test("refuses another account's id, and does not count it as left", async () => {
    await call('PUT', 'taken', { ...SETTINGS, account: 'another' });
    expect(await importIds(['taken'])).toMatchObject({
      code: 1,
      stdout: '0 created, 0 updated, 0 left as they are, 1 refused.\n',
    });
  });
});

describe.concurrent('a repeated', () => {
  test('create --id leaves the endpoint unless told to overwrite, and makes a deleted one again', async () => {
    const create = (...flags: string[]) =>
      stack.cli(['endpoints', 'create', '--id', 'own', '--account', 'shop', '--url', SETTINGS.url, ...flags]);
    await create();
    const changed = (await call('PATCH', 'own', CHANGES)).body;
    const again = await create('--json');
    expect(again).toMatchObject({ code: 0, stderr: expect.stringContaining('--overwrite') });
    expect(JSON.parse(again.stdout)).toEqual(changed);
    expect((await create('--overwrite')).stdout).toContain(SETTINGS.url);
    await call('DELETE', 'own');
    expect((await create()).stdout).toMatch(/^secret +whsec_/m);
  });

  test('PUT with onlyIf creates once, however many race', async () => {
    const put = (rateLimit: number) => call('PUT', 'raced?onlyIf=absent', { ...SETTINGS, rateLimit });
    const answers = await Promise.all([1, 2, 3, 4].map(put));
    expect(answers.map(({ status }) => status).sort()).toEqual([201, 409, 409, 409]);
    expect(answers.find(({ status }) => status === 201).body).toMatchObject((await call('GET', 'raced')).body);
  });

  test.each([
    ['rotated', (id: string) => rotate(id), ['fresh']],
    ['overlapping', (id: string) => rotate(id, 3_600_000), ['leaked', 'fresh']],
    ['patched', (id: string) => call('PATCH', id, { secret: 'fresh' }), ['fresh']],
  ])('PUT does not bring back the old secret of a %s endpoint, which a PATCH can', async (id, replace, secrets) => {
    await call('PUT', id, SETTINGS);
    await replace(id);
    expect(await call('PUT', id, SETTINGS)).toMatchObject({ status: 200, body: { secretIgnored: true } });
    expect(await secretsOf(id)).toEqual(secrets);
    await call('PATCH', id, { secret: 'leaked' });
    expect(await secretsOf(id)).toEqual(['leaked']);
    expect((await call('PUT', id, SETTINGS)).body).not.toHaveProperty('secretIgnored');
  });

  test('PUT can take back a change of secret that a PUT made', async () => {
    for (const secret of ['first', 'second', 'first']) await call('PUT', 'declared', { ...SETTINGS, secret });
    expect(await secretsOf('declared')).toEqual(['first']);
  });
});
