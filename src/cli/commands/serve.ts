import { loadClientConnectConfig } from '@temporalio/envconfig';
import { createProbes } from '../../api/server';
import { apiFor, runService } from '../service';
import { serverSettings, workerSettings } from '../settings';
import { stopSignal } from '../stop-signal';

export function serve({ host, port }: { host: string; port: number }): Promise<void> {
  const until = stopSignal();
  const settings = serverSettings();
  return runService({
    settings,
    temporal: loadClientConnectConfig(),
    http: { host, port, create: apiFor(settings) },
    until,
  });
}

export function work({ host, port }: { host: string; port?: number }): Promise<void> {
  return runService({
    until: stopSignal(),
    settings: workerSettings(),
    temporal: loadClientConnectConfig(),
    http:
      port === undefined
        ? undefined
        : { host, port, create: (worker) => createProbes({ admin: worker.admin, worker }) },
  });
}
