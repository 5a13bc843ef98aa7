// Postrider as a user gets it: installed into an empty project, outside this checkout.
// `npm test` installs a tarball. `npm run check:install` installs the last commit from a git URL, which takes minutes.
import { readdirSync, readFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { pathToFileURL } from 'node:url';
import { afterAll, beforeAll, describe, expect, inject, test } from 'vitest';
import { freePort } from './support/ports';
import { ROOT, startProcess } from './support/processes';
import { newProject, pack } from './support/project';
import { ORDER, startReceiver } from './support/receiver';
import { scratchDirectory } from './support/scratch';

const { path: project, run, write, install, installTarball } = newProject();
const installed = join(project, 'node_modules', 'postrider');
const tool = (name) => join(ROOT, 'node_modules', '.bin', name);

beforeAll(
  () => (process.env.MODE === 'git' ? install(`git+${pathToFileURL(ROOT)}`) : installTarball()).then(() => {}),
  600_000,
);

describe('the package', () => {
  const files = () =>
    readdirSync(installed, { recursive: true, withFileTypes: true })
      .filter((entry) => entry.isFile())
      .map((entry) => relative(installed, join(entry.parentPath, entry.name)))
      .filter((file) => !file.startsWith('node_modules'));

  test('holds only the build and its papers', () => {
    const needed = [
      /^(package\.json|LICENSE|README\.md|CHANGELOG\.md)$/,
      /^dist\/(src|workflows|activities)\/.+\.(js|d\.ts)$/,
      /^dist\/workflow-bundle-[\d.]+\.js$/,
      /^dist\/portal\/.+\.(html|js|css|svg)$/,
    ];
    expect(files()).toContain('LICENSE');
    expect(files().filter((file) => !needed.some((pattern) => pattern.test(file)))).toEqual([]);
  });

  test('names no path of the machine that built it', () => {
    const read = (file) => readFileSync(join(installed, file), 'utf8');
    const sourceMap = Buffer.from(
      read(files().find((file) => file.includes('workflow-bundle')))
        .split('base64,')
        .at(-1),
      'base64',
    ).toString();
    expect(JSON.parse(sourceMap).sources).toContain('postrider/dist/workflows/index.js');
    expect(sourceMap).not.toContain(`"${ROOT}/`);
    expect(files().filter((file) => read(file).includes(`${ROOT}/dist`))).toEqual([]);
  });

  test('passes publint and Are the Types Wrong', async () => {
    await run(tool('publint'), ['run', installed, '--strict', '--pack', 'false']);
    expect(await run(tool('attw'), [await pack(), '--no-definitely-typed'])).toContain('No problems found');
  });

  test('has types for every entry point, from ES modules and CommonJS, with skipLibCheck off', async () => {
    const source = `
      import { createWorker, type WorkerOptions } from 'postrider';
      import { connect, type DeliveryState } from 'postrider/client';
      import { verify } from 'postrider/verify';
      import { submit } from 'postrider/workflow';

      export const start = (options: WorkerOptions) => createWorker(options);
      export const order: Promise<DeliveryState> = submit({ url: 'https://shop.example', payload: {} });
      export const id: string | null = verify('', {}, 'secret').id;
      // @ts-expect-error: the types are not \`any\`.
      connect().then((client) => client.send({ uri: '' }));`;
    const compilerOptions = { module: 'node20', strict: true, skipLibCheck: false, noEmit: true, types: ['node'] };
    write(
      'tsconfig.json',
      JSON.stringify({ compilerOptions, files: [write('a.mts', source), write('b.cts', source)] }),
    );
    expect(await run(tool('tsc'), [])).toBe('');
  });
});

describe('`npx postrider dev`', () => {
  let dev: ReturnType<typeof startProcess>;
  let url: string;
  const env = { XDG_CACHE_HOME: scratchDirectory(), POSTRIDER_TEMPORAL_BIN: inject('temporalBinary') };

  beforeAll(async () => {
    const [port, temporalPort, uiPort] = [await freePort(), await freePort(), await freePort()];
    const flags = [`--port=${port}`, `--temporal-port=${temporalPort}`, `--ui-port=${uiPort}`];
    // The link that npx runs. Started through npx and its shell, it would not get our signal to stop.
    dev = startProcess(join(project, 'node_modules', '.bin', 'postrider'), ['dev', ...flags], { cwd: project, env });
    await dev.printed('Postrider is ready');
    url = `http://127.0.0.1:${port}`;
    env.TEMPORAL_ADDRESS = `127.0.0.1:${temporalPort}`;
  });
  afterAll(() => dev.stop());

  test('serves the portal and the files that it names', async () => {
    const page = await fetch(url);
    expect(page.headers.get('content-type')).toContain('text/html');
    const assets = (await page.text()).match(/assets\/[^"]+/g);
    expect(assets).toContainEqual(expect.stringMatching(/\.js$/));
    for (const asset of assets) expect((await fetch(`${url}/${asset}`)).status).toBe(200);
  });

  test('delivers what `npx postrider send` gives it', async () => {
    const receiver = await startReceiver();
    await run('npx', ['--no', 'postrider', 'send', receiver.url, '--payload', '{"n":1}', '--wait'], { env });
    expect(receiver.requests.map(({ body }) => body)).toEqual(['{"n":1}']);
  });

  test.each([
    ['an ES module', 'send.mjs', (name, from) => `import { ${name} } from '${from}';`],
    ['CommonJS', 'send.cjs', (name, from) => `const { ${name} } = require('${from}');`],
  ])('delivers for the SDK in %s, where every entry point loads', async (_name, file, load) => {
    const receiver = await startReceiver();
    write(
      file,
      `${load('createWorker', 'postrider')}
      ${load('connect', 'postrider/client')}
      ${load('verify', 'postrider/verify')}
      ${load('submit', 'postrider/workflow')}
      connect().then(async (client) => {
        const { id } = await client.send({ url: '${receiver.url}', payload: { n: 1 } });
        console.log((await client.result(id)).status, typeof createWorker, typeof verify, typeof submit);
        await client.close();
      });`,
    );
    expect(await run(process.execPath, [file], { env })).toBe('success function function function\n');
    expect(receiver.requests.map(({ body }) => body)).toEqual(['{"n":1}']);
  });

  test("takes an order from a workflow in the user's own worker", async () => {
    const receiver = await startReceiver(() => ORDER);
    write(
      'workflows.ts',
      `import { submit } from 'postrider/workflow';
      export const order = async (url: string) => (await submit({ url, payload: {} })).result?.orderId;`,
    );
    write(
      'worker.mjs',
      `import { Client } from '@temporalio/client';
      import { NativeConnection, Worker } from '@temporalio/worker';
      const connection = await NativeConnection.connect({ address: process.env.TEMPORAL_ADDRESS });
      const worker = await Worker.create({ connection, taskQueue: 'own', workflowsPath: process.cwd() + '/workflows.ts' });
      const options = { taskQueue: 'own', workflowId: 'order', args: ['${receiver.url}'] };
      console.log('order:', await worker.runUntil(new Client({ connection }).workflow.execute('order', options)));
      await connection.close();`,
    );
    expect(await run(process.execPath, ['worker.mjs'], { env })).toContain('order: A-1');
  });
});
