// The package in projects that have their own version of Temporal's SDK.
import { randomBytes } from 'node:crypto';
import { cpSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { peerDependencies } from '../package.json';
import { packages } from '../package-lock.json';
import { ROOT, startDev, startProcess } from './support/processes';
import { newProject, pack } from './support/project';
import { inTurn, ORDER, startReceiver } from './support/receiver';
import { DELIVERIES, ENDPOINTS, SIGNING_SECRET } from './support/rest';

const OLDEST = /[\d.]+/.exec(peerDependencies['@temporalio/worker'])[0];
const NEWEST = packages['node_modules/@temporalio/worker'].version;
const sdkAt = (version) => ['client', 'worker', 'workflow'].map((name) => `@temporalio/${name}@${version}`);

describe.each([OLDEST, NEWEST])('beside Temporal SDK %s', (version) => {
  const project = newProject();
  let dev;
  const start = (file, env = {}) =>
    startProcess(join(ROOT, 'node_modules', '.bin', 'tsx'), [file], {
      cwd: project.path,
      env: { TEMPORAL_ADDRESS: dev.address, ...env },
    });
  beforeAll(async () => {
    await project.install('--ignore-scripts', '--save-exact', ...sdkAt(version));
    await project.installTarball();
    for (const name of ['embedded', 'checkout'])
      cpSync(join(ROOT, 'examples', name), join(project.path, name), { recursive: true });
    dev = await startDev({ cli: join(project.path, 'node_modules', '.bin', 'postrider') });
  }, 600_000);
  afterAll(() => dev.stop());

  test('there is one copy of its worker, client and workflow runtime', () => {
    const installed = JSON.parse(readFileSync(join(project.path, 'package-lock.json'), 'utf8')).packages;
    const copies = Object.keys(installed).filter((path) =>
      /@temporalio\/(worker|core-bridge|client|workflow|activity)$/.test(path),
    );
    expect(copies.map((path) => installed[path].version)).toEqual(Array(5).fill(version));
  });

  test('the embedding example delivers', async () => {
    const crm = await startReceiver();
    const keys = { PAYLOAD_KEY: randomBytes(32).toString('hex'), STORE_KEY: 'key', WEBHOOK_SECRET: SIGNING_SECRET };
    const { stdout, stderr } = await start('embedded/main.mts', {
      ...keys,
      CRM_URL: crm.url,
      DATABASE_URL: 'sqlite:log.db',
    }).exited;
    expect(stdout, stderr).toContain(`Delivery ${crm.requests[0]?.id}: success`);
  });

  test('the checkout example captures a card after a re-drive', async () => {
    const merchant = await startReceiver(inTurn(422, ORDER));
    const { id: ENDPOINT_ID } = (await dev.api('POST', ENDPOINTS, { account: 'shop', url: merchant.url, rateLimit: 5 }))
      .body;
    const [worker, checkout] = [start('checkout/worker.mts'), start('checkout/start.mts', { ENDPOINT_ID })];
    await worker.printed('Retry or cancel it');
    await dev.api('POST', `${DELIVERIES}/${merchant.requests[0].id}/retry`);
    expect((await checkout.exited).stdout).toContain(': captured');
    await worker.stop();
  });

  test('a batch is delivered, and erased', async () => {
    const receiver = await startReceiver(inTurn(500, 200));
    const policy = { backoff: { type: 'table', waitsMs: [50] } };
    await dev.api('POST', `${DELIVERIES}/batch`, {
      deliveries: [{ url: receiver.url, account: 'gone', payload: {}, policy }],
    });
    await expect.poll(() => receiver.requests.length, { timeout: 60_000 }).toBe(2);
    const { jobId } = (await dev.api('POST', '/v1/erasures', { account: 'gone' })).body;
    await expect
      .poll(async () => (await dev.api('GET', `/v1/jobs/${jobId}`)).body.status, { timeout: 60_000, interval: 500 })
      .toBe('completed');
  });

  test('a worker refuses a version that only a forced install could have left', async () => {
    const manifest = join('node_modules', '@temporalio', 'worker', 'package.json');
    project.write(
      manifest,
      readFileSync(join(project.path, manifest), 'utf8').replace(`"version": "${version}"`, '"version": "1.13.0"'),
    );
    const script = `require('postrider').createWorker({}).catch((error) => console.log(error.code, error.message))`;
    expect(await project.run(process.execPath, ['-e', script])).toMatch(
      /^invalid_settings .*range >=.*worker 1\.13\.0/,
    );
  });
});

test('npm refuses to install it beside an SDK outside the range, and names the range', async () => {
  const args = ['install', '--dry-run', '--prefer-offline', await pack(), ...sdkAt('1.13.2')];
  const { code, stderr } = await startProcess('npm', args, { cwd: newProject().path }).exited;
  expect([code, stderr]).toEqual([1, expect.stringContaining(peerDependencies['@temporalio/worker'])]);
});
