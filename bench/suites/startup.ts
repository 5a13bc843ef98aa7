import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { BUNDLE_PATH } from '../../src/worker/bundle';
import { CLI, ROOT, startDev, startProcess } from '../../test/support/processes';
import { scratchDirectory } from '../../test/support/scratch';
import { startStockTemporal } from '../baselines/contenders';
import { median, repeated, timed } from '../support/measure';
import { printTable, printTargets, target } from '../support/report';

const bareWorker = (address: string) => `
  const { NativeConnection, Worker } = require('@temporalio/worker');
  NativeConnection.connect({ address: '${address}' })
    .then((connection) => Worker.create({ connection, taskQueue: 'bare', workflowBundle: { codePath: ${JSON.stringify(BUNDLE_PATH)} } }))
    .then((worker) => { console.log('is up'); return worker.run(); });`;

/** How long things take to start, and what each command costs against a `dev` that is running. */
export async function startup(): Promise<void> {
  const run = async (args: string[], env = process.env) =>
    median(
      await repeated(15, () => timed(() => execFileSync(process.execPath, args, { cwd: ROOT, env, stdio: 'ignore' }))),
    );
  const [node, help] = [await run(['-e', '0']), await run([CLI, '--help'])];
  const [theirs, ours] = [
    await run(['-e', "import('@temporalio/client')"]),
    await run(['-e', "import('postrider/client')"]),
  ];

  const [stockData, dataDir] = [scratchDirectory(), join(scratchDirectory(), 'data')];
  const rounds = await repeated(6, async () => {
    const stops: (() => Promise<unknown>)[] = [];
    const bare = await timed(async () => {
      const temporal = await startStockTemporal(stockData);
      const worker = startProcess(process.execPath, ['-e', bareWorker(temporal.address)], { cwd: ROOT });
      stops.push(() => worker.stop('SIGKILL'), temporal.stop);
      await worker.printed('is up');
    });
    const dev = await timed(async () => stops.push((await startDev({ dataDir })).stop));
    for (const stop of stops) await stop();
    return { bare, dev };
  });
  const [bare, dev] = [
    median(rounds.slice(1).map((round) => round.bare)),
    median(rounds.slice(1).map((round) => round.dev)),
  ];

  const running = await startDev({ dataDir });
  const env = { ...process.env, ...running.env };
  printTable('Median times in ms', [
    ['node -e 0', node],
    ['postrider --help', help],
    ['postrider send', await run([CLI, 'send', 'http://127.0.0.1:1/', '--payload', '{}'], env)],
    ['postrider deliveries list', await run([CLI, 'deliveries', 'list'], env)],
    ['importing @temporalio/client', theirs],
    ['importing postrider/client', ours],
    ['Temporal, then a bare worker with a prebuilt bundle', bare],
    ['a warm postrider dev', dev],
  ]);
  printTargets(
    target('--help / node', help / node, 'at most', 3),
    target('postrider/client / @temporalio/client', ours / theirs, 'at most', 1.3),
    target('dev / Temporal and a bare worker', dev / bare, 'at most', 2),
  );
  await running.stop();
}
