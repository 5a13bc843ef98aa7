import { readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, inject, test } from 'vitest';
import { assertPortFree } from '../src/dev/ports';
import { freePort } from './support/ports';
import { runCli, startCli, startDev } from './support/processes';
import { startReceiver } from './support/receiver';
import { DELIVERIES } from './support/rest';
import { scratchDirectory } from './support/scratch';
import { until } from './support/until';

const isFree = (port) =>
  assertPortFree(port, '').then(
    () => true,
    () => false,
  );

async function refusal({ flags = {}, env = {} }) {
  const all = {
    '--data-dir': scratchDirectory(),
    '--port': await freePort(),
    '--temporal-port': await freePort(),
    '--ui-port': await freePort(),
    ...flags,
  };
  const { code, stderr } = await runCli(['dev', ...Object.entries(all).flat().map(String)], {
    env: { POSTRIDER_TEMPORAL_BIN: inject('temporalBinary'), ...env },
  });
  expect(code).toBe(1);
  expect(stderr.trim().split('\n')).toHaveLength(1);
  return stderr;
}

describe.concurrent('dev', () => {
  test('makes up its keys, is found by the other commands, serves the Temporal UI, and stops Temporal on exit', async () => {
    const dev = await startDev({ dataDir: join(scratchDirectory(), 'my data'), env: {} });
    const keysFile = join(dev.dataDir, 'keys.json');
    expect(dev.output.stdout).toContain(
      `${dev.url}/#token=${JSON.parse(readFileSync(keysFile, 'utf8')).POSTRIDER_API_KEY}`,
    );
    expect(statSync(keysFile).mode & 0o077).toBe(0);
    expect((await fetch(dev.uiUrl)).status).toBe(200);

    const elsewhere = { env: dev.env, cwd: scratchDirectory() };
    const port = await freePort();
    const listener = startCli(['listen', '--port', String(port), '--fail', '1'], elsewhere);
    await listener.printed('Listening');
    const { code, stdout } = await runCli(
      ['submit', `http://127.0.0.1:${port}`, '--payload', '{"total":1.0}'],
      elsewhere,
    );
    expect({ code, stdout }).toEqual({
      code: 0,
      stdout: expect.stringMatching(/order id +order_\w+.*Answered 500.*Answered 200/s),
    });
    expect((await listener.stop()).stdout).toMatch(
      /signature verified {2}→ 500\n {2}\{"total":1.0\}\n.*signature verified {2}→ 200/,
    );

    expect(await refusal({ flags: { '--data-dir': dev.dataDir } })).toContain('Another `postrider dev` is using');
    expect((await dev.stop('SIGINT')).code).toBe(0);
    expect(await isFree(dev.temporalPort)).toBe(true);
    expect((await runCli(['deliveries', 'list'], elsewhere)).stderr).toContain(
      'api_unavailable: Postrider does not answer',
    );
  });

  test('leaves no Temporal behind when it is killed, and carries on from its folder', async () => {
    const first = await startDev();
    const receiver = await startReceiver();
    const { id } = (
      await first.api('POST', DELIVERIES, { url: receiver.url, payload: {}, policy: { initialDelayMs: 2000 } })
    ).body;
    await first.stop('SIGKILL');
    await until(() => isFree(first.temporalPort));
    const second = await startDev({ dataDir: first.dataDir });
    await until(async () => (await second.api('GET', `${DELIVERIES}/${id}`)).body.status === 'success');
    expect(receiver.requests[0].id).toBe(id);
    await second.stop();
  });

  test.each(['--port', '--temporal-port', '--ui-port'])(
    'says in one sentence that the port of %s is taken',
    async (flag) => {
      const { port } = await startReceiver();
      expect(await refusal({ flags: { [flag]: port } })).toContain(
        `Port ${port} is in use; stop what is using it, or choose another with ${flag}.`,
      );
    },
  );

  test('says in one sentence that the binary is missing, or is another program', async () => {
    expect(await refusal({ env: { POSTRIDER_TEMPORAL_BIN: '/no/such/temporal' } })).toContain(
      '/no/such/temporal, which is not a program',
    );
    expect(await refusal({ env: { POSTRIDER_TEMPORAL_BIN: process.execPath } })).toContain('is not the temporal CLI');
  });

  test("refuses a Temporal whose version is not that of the folder's database", async () => {
    const dataDir = scratchDirectory();
    writeFileSync(join(dataDir, 'dev.json'), '{"temporalServer":"1.2"}');
    writeFileSync(join(dataDir, 'temporal.db'), '');
    expect(await refusal({ flags: { '--data-dir': dataDir } })).toContain('was written by Temporal server 1.2');
  });
});
