import { setTimeout } from 'node:timers/promises';
import { startPostgres } from '../../test/support/postgres';
import { serviceSettings, startService } from '../../test/support/processes';
import { startTestTemporal } from '../../test/support/temporal';

export const PARTS = ['worker', 'api', 'temporal', 'postgres'] as const;
export type Part = (typeof PARTS)[number];

const FREEZE_MS = 15_000;

export interface Outage {
  part: Part;
  killedAt: number;
  upAt: number;
  /** It was stopped and continued, and so kept what it had in hand. */
  isFreeze?: boolean;
}

/** Temporal, PostgreSQL, a `serve` and a `worker`, each in a process that can be killed. */
export async function startCluster() {
  const [temporal, postgres] = await Promise.all([startTestTemporal(), startPostgres()]);
  const settings = serviceSettings(temporal.address, postgres.url);
  let [api, worker] = await Promise.all([startService('serve', settings), startService('worker', settings)]);

  const controls: Record<Part, { kill(): Promise<unknown>; start(): Promise<unknown> }> = {
    temporal,
    postgres: { kill: postgres.stop, start: postgres.start },
    api: {
      kill: () => api.stop('SIGKILL'),
      async start() {
        api = await startService('serve', settings, api.port);
      },
    },
    worker: {
      kill: () => worker.stop('SIGKILL'),
      async start() {
        worker = await startService('worker', settings, worker.port);
      },
    },
  };
  const outages: Outage[] = [];
  return {
    outages,
    api: api.api,
    temporalAddress: temporal.address,
    /** Kills a part outright, and starts it again after `downMs`. Returns when that start began. */
    async crash(part: Part, downMs: number): Promise<number> {
      const killedAt = Date.now();
      await controls[part].kill();
      await setTimeout(downMs);
      const restartedAt = Date.now();
      await controls[part].start();
      outages.push({ part, killedAt, upAt: Date.now() });
      return restartedAt;
    },
    /** Stops a sender for longer than Temporal and the log's leases wait for it. Returns when it went on. */
    async freeze(part: 'worker' | 'api'): Promise<number> {
      const { pid } = part === 'api' ? api : worker;
      const killedAt = Date.now();
      process.kill(pid, 'SIGSTOP');
      await setTimeout(FREEZE_MS);
      process.kill(pid, 'SIGCONT');
      outages.push({ part, killedAt, upAt: Date.now(), isFreeze: true });
      return Date.now();
    },
    async stop() {
      await Promise.all([api.stop('SIGKILL'), worker.stop('SIGKILL')]);
      await Promise.all([temporal.stop(), postgres.remove()]);
    },
  };
}

export type Cluster = Awaited<ReturnType<typeof startCluster>>;
