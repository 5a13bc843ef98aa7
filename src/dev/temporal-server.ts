import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, openSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { setTimeout } from 'node:timers/promises';
import { PostriderError } from '../core/errors';
import { SEARCH_ATTRIBUTES } from '../core/temporal-names';
import { MINUTE, SECOND } from '../core/time';
import { LOOPBACK } from './ports';

/** Every commit is still synced to disk; the write-ahead log only needs fewer syncs for it. */
const PRAGMAS = [
  'journal_mode=WAL',
  'synchronous=FULL',
  'cache_size=-131072',
  'temp_store=MEMORY',
  'wal_autocheckpoint=10000',
];

export const DYNAMIC_CONFIG = {
  // By default the server looks for new tasks 20 times a second, which is most of an idle delivery's time.
  'history.transferProcessorMaxPollRPS': 200,
  // By default no timer fires in under a second.
  'history.timerProcessorMaxTimeShift': '"50ms"',
  // A closed run can be deleted only after these have passed, and an erasure waits for that.
  'history.transferProcessorUpdateAckInterval': '"3s"',
  'history.visibilityProcessorUpdateAckInterval': '"3s"',
  // Hands an activity to the worker that scheduled it, without a trip through the task queue.
  'system.enableActivityEagerExecution': true,
  // Accounts take turns in a task queue's backlog. The second keeps the tasks that were queued without that.
  'matching.enableFairness': true,
  'matching.enableMigration': true,
  // One process needs one partition, and forwarding between four only adds hops.
  'matching.numTaskqueueReadPartitions': 1,
  'matching.numTaskqueueWritePartitions': 1,
};

/** Half the cores, since the worker needs the rest, and Go's idle threads spin on any that they are given. */
const GO_RUNTIME = { GOGC: '400', GOMAXPROCS: String(Math.ceil(availableParallelism() / 2)) };

/** Kills Temporal when its standard input ends, which it does even if our process is killed outright. */
const WATCHDOG = "process.stdin.on('close', () => process.kill(Number(process.argv[1]), 'SIGKILL')).resume()";

export interface TemporalServerOptions {
  binary: string;
  port: number;
  /** Without one, there is no Web UI. */
  uiPort?: number;
  databaseFile: string;
  logFile: string;
  /** Settings of Temporal's own, over ours. */
  dynamicConfig?: Record<string, string | number | boolean>;
}

export interface TemporalServer {
  address: string;
  pid: number | undefined;
  /** Resolves once it takes calls. */
  ready: Promise<void>;
  /** Resolves when it has ended, for whatever reason. */
  exited: Promise<unknown>;
  stop(): Promise<void>;
}

/** Starts a Temporal dev server, tuned for many short workflows. */
export function startTemporal(options: TemporalServerOptions): TemporalServer {
  const { binary, port, uiPort, databaseFile, logFile } = options;
  const settings = Object.entries({ ...DYNAMIC_CONFIG, ...options.dynamicConfig });
  const flags = [
    ...['server', 'start-dev', '--ip', LOOPBACK, '--port', String(port), '--db-filename', databaseFile],
    ...(uiPort === undefined ? ['--headless'] : ['--ui-port', String(uiPort)]),
    ...PRAGMAS.flatMap((pragma) => ['--sqlite-pragma', pragma]),
    ...settings.flatMap(([key, value]) => ['--dynamic-config-value', `${key}=${value}`]),
    ...Object.keys(SEARCH_ATTRIBUTES).flatMap((name) => ['--search-attribute', `${name}=Keyword`]),
  ];
  const log = openSync(logFile, 'w');
  // Detached, so that Ctrl-C reaches only us, and the worker can finish before Temporal goes.
  const detached = { detached: true, windowsHide: true };
  const server = spawn(binary, flags, {
    ...detached,
    stdio: ['ignore', 'pipe', log],
    env: { ...GO_RUNTIME, ...process.env },
  });
  closeSync(log);
  const watchdog = spawn(process.execPath, ['-e', WATCHDOG, String(server.pid)], {
    ...detached,
    stdio: ['pipe', 'ignore', 'ignore'],
  });
  const exited = once(server, 'exit')
    .catch(() => {})
    .finally(() => watchdog.kill('SIGKILL'));

  const failed = (how: string) =>
    Promise.reject(new PostriderError('temporal_unavailable', `Temporal ${how}; the cause is in ${logFile}.`));
  // The CLI prints its addresses once the namespace and the search attributes are there.
  const announced = new Promise<void>((resolve) => {
    server.stdout?.on('data', (chunk) => /Server: +\S+:\d/.test(String(chunk)) && resolve());
  });
  const ready = Promise.race([
    announced,
    exited.then(() => failed('stopped while it was starting')),
    setTimeout(MINUTE, undefined, { ref: false }).then(() => failed('did not start within a minute')),
  ]);
  ready.catch(() => {});

  return {
    address: `${LOOPBACK}:${port}`,
    pid: server.pid,
    ready,
    exited,
    async stop() {
      server.kill('SIGTERM');
      await Promise.race([exited, setTimeout(5 * SECOND, undefined, { ref: false })]);
      server.kill('SIGKILL');
      await exited;
    },
  };
}
