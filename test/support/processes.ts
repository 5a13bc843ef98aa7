import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { findTemporal } from '../../src/dev/temporal-binary';
import { freePort } from './ports';
import { API_KEY, ENCRYPTION_KEY, restClient, SIGNING_SECRET } from './rest';
import { scratchDirectory } from './scratch';

export const ROOT = join(__dirname, '..', '..');
export const CLI = join(ROOT, 'dist', 'src', 'cli', 'main.js');

const MAX_OUTPUT = 20_000_000;

type Environment = Record<string, string | undefined>;

interface RunOptions {
  env?: Environment;
  cwd?: string;
  input?: string | Buffer;
}

/** Starts a program with none of the developer's own settings, and collects its output. */
export function startProcess(program: string, args: string[], { env, cwd, input }: RunOptions = {}) {
  const inherited = Object.entries(process.env).filter(
    ([name]) => !/^(POSTRIDER_(?!TEMPORAL_BIN)|TEMPORAL_)/.test(name),
  );
  const child = spawn(program, args, { cwd, env: { ...Object.fromEntries(inherited), ...env } });
  const output = { stdout: '', stderr: '' };
  for (const name of ['stdout', 'stderr'] as const) {
    child[name].setEncoding('utf8').on('data', (text) => {
      // A service logs each attempt, and may make a million.
      output[name] =
        output[name].length > MAX_OUTPUT ? output[name].slice(-MAX_OUTPUT / 10) + text : output[name] + text;
    });
  }
  child.stdin.on('error', () => {}).end(input);
  const kill = () => child.kill('SIGKILL');
  process.setMaxListeners(0).once('exit', kill);
  const exited = once(child, 'close').then(([code]) => {
    process.off('exit', kill);
    return { code: code as number | null, ...output };
  });
  return {
    pid: child.pid as number,
    output,
    exited,
    /** Waits for this text in the output, and fails with the output if the program ends first. */
    printed: (text: string) =>
      new Promise<void>((resolve, reject) => {
        const look = () => {
          if (!(output.stdout + output.stderr).includes(text)) return;
          for (const stream of [child.stdout, child.stderr]) stream.off('data', look);
          resolve();
        };
        for (const stream of [child.stdout, child.stderr]) stream.on('data', look);
        look();
        void exited.then(() => reject(new Error(`It ended before "${text}":\n${output.stdout}${output.stderr}`)));
      }),
    stop(signal: NodeJS.Signals = 'SIGTERM') {
      child.kill(signal);
      return exited;
    },
  };
}

export function startCli(args: string[], options?: RunOptions) {
  return startProcess(process.execPath, [CLI, ...args], options);
}

export function runCli(args: string[], options?: RunOptions) {
  return startCli(args, options).exited;
}

/** The settings of a `serve` or a `worker`. */
export function serviceSettings(temporalAddress: string, databaseUrl: string, taskQueue = 'postrider') {
  return {
    TEMPORAL_ADDRESS: temporalAddress,
    POSTRIDER_DATABASE_URL: databaseUrl,
    POSTRIDER_TASK_QUEUE: taskQueue,
    POSTRIDER_API_KEY: API_KEY,
    POSTRIDER_ENCRYPTION_KEY: ENCRYPTION_KEY,
    POSTRIDER_SIGNING_SECRET: SIGNING_SECRET,
    POSTRIDER_ALLOW_NETWORKS: '127.0.0.0/8',
  };
}

/** `postrider serve` or `postrider worker` in a process of its own, once it is ready. */
export async function startService(command: 'serve' | 'worker', env: Environment, chosenPort?: number, cli = CLI) {
  const port = chosenPort ?? (await freePort());
  const service = startProcess(process.execPath, [cli, command, '--port', String(port)], { env });
  await service.printed('"msg":"ready"');
  const url = `http://127.0.0.1:${port}`;
  return { ...service, port, url, api: restClient(url) };
}

/** `postrider dev` on free ports, once it is ready. */
export async function startDev({
  dataDir = scratchDirectory(),
  cli = CLI,
  temporalPort: chosenPort = undefined as number | undefined,
  env = { POSTRIDER_API_KEY: API_KEY } as Environment,
} = {}) {
  const [port, temporalPort, uiPort] = [await freePort(), chosenPort ?? (await freePort()), await freePort()];
  const flags = { '--data-dir': dataDir, '--port': port, '--temporal-port': temporalPort, '--ui-port': uiPort };
  // The cache is its own too, since `dev` notes there where it runs.
  const own = { XDG_CACHE_HOME: scratchDirectory(), POSTRIDER_TEMPORAL_BIN: await findTemporal(), ...env };
  const dev = startProcess(process.execPath, [cli, 'dev', ...Object.entries(flags).flat().map(String)], { env: own });
  await dev.printed('Postrider is ready');
  const url = `http://127.0.0.1:${port}`;
  return {
    ...dev,
    dataDir,
    env: own,
    url,
    temporalPort,
    address: `127.0.0.1:${temporalPort}`,
    uiUrl: `http://127.0.0.1:${uiPort}`,
    api: restClient(url),
  };
}
