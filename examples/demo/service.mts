import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { type AddressInfo, createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { findTemporal } from '../../dist/src/dev/temporal-binary.js';

const CLI = fileURLToPath(new URL('../../dist/src/cli/main.js', import.meta.url));

export interface Service {
  temporalAddress: string;
  stop(): Promise<void>;
}

/** A `postrider dev` that shares no port, data or setting with one that may be running already. */
export async function startService(): Promise<Service> {
  const binary = await findTemporal((source) => console.log(`Fetching ${source}…`));
  // The demo's own client must not follow the shell's settings to another queue either.
  for (const name of Object.keys(process.env)) if (/^(POSTRIDER|TEMPORAL)_/.test(name)) delete process.env[name];

  const folder = mkdtempSync(join(tmpdir(), 'postrider-demo-'));
  const [port, temporalPort, uiPort] = await freePorts(3);
  const flags = [`--data-dir=${folder}`, `--port=${port}`, `--temporal-port=${temporalPort}`, `--ui-port=${uiPort}`];
  const dev = spawn(process.execPath, [CLI, 'dev', ...flags], {
    // `dev` notes in the cache where it runs, which would lead other commands here.
    env: { ...process.env, XDG_CACHE_HOME: folder, POSTRIDER_TEMPORAL_BIN: binary, POSTRIDER_LOG_LEVEL: 'error' },
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  const ended = once(dev, 'close').then(() => rmSync(folder, { recursive: true, force: true }));
  const stop = (): Promise<void> => {
    dev.kill();
    return ended;
  };
  process.once('exit', () => dev.kill());
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => stop().then(() => process.exit(1)));

  await new Promise<void>((resolve, reject) => {
    createInterface(dev.stdout).on('line', (line) => line.startsWith('Postrider is ready') && resolve());
    ended.then(() => reject(new Error('`postrider dev` did not start. Its message is above.')), reject);
  });
  return { temporalAddress: `127.0.0.1:${temporalPort}`, stop };
}

/** They are held together, so that they differ. */
async function freePorts(count: number): Promise<number[]> {
  const servers = Array.from({ length: count }, () => createServer().listen(0, '127.0.0.1'));
  await Promise.all(servers.map((server) => once(server, 'listening')));
  const ports = servers.map((server) => (server.address() as AddressInfo).port);
  await Promise.all(servers.map((server) => once(server.close(), 'close')));
  return ports;
}
