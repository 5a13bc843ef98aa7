import { join } from 'node:path';
import { findTemporal } from '../../src/dev/temporal-binary';
import { startTemporal } from '../../src/dev/temporal-server';
import { freePort } from './ports';
import { scratchDirectory } from './scratch';

/** A Temporal dev server as `postrider dev` runs it, which can be killed and started again on its data. */
export async function startTestTemporal(dynamicConfig?: Record<string, number | boolean>) {
  const directory = scratchDirectory();
  const options = {
    dynamicConfig,
    binary: await findTemporal(),
    port: await freePort(),
    databaseFile: join(directory, 'temporal.db'),
    logFile: join(directory, 'temporal.log'),
  };
  let server = startTemporal(options);
  await server.ready;
  return {
    ...options,
    address: server.address,
    pid: () => server.pid as number,
    stop: () => server.stop(),
    async kill() {
      process.kill(server.pid as number, 'SIGKILL');
      await server.exited;
    },
    async start() {
      server = startTemporal(options);
      await server.ready;
    },
  };
}

/** Has Temporal suggest continue-as-new after a step or two. */
export const SHORT_HISTORIES = { 'limit.historyCount.suggestContinueAsNew': 6 };
