import { existsSync } from 'node:fs';
import { PostriderError } from '../../core/errors';
import { DataFolder } from '../../dev/data-folder';
import { lockFolder } from '../../dev/folder-lock';
import { assertPortFree, LOOPBACK } from '../../dev/ports';
import { findTemporal, serverVersionOf } from '../../dev/temporal-binary';
import { startTemporal, type TemporalServer } from '../../dev/temporal-server';
import { printLines, printNote, table } from '../output';
import { stopSignal } from '../stop-signal';

export interface DevFlags {
  dataDir: string;
  port: number;
  temporalPort: number;
  uiPort: number;
}

const LOOPBACK_NETWORKS = '127.0.0.0/8,::1/128';

/** Everything on one machine: Temporal with its Web UI, SQLite, the worker, the API and the portal. */
export async function dev(flags: DevFlags): Promise<void> {
  const folder = new DataFolder(flags.dataDir);
  await assertPortsFree(flags);
  const keys = folder.prepare();
  const unlock = lockFolder(folder);
  const temporal = await startOwnTemporal(folder, flags);
  const stop = stopSignal();
  try {
    // Loaded only now, so that Temporal starts meanwhile.
    const { apiFor, runService } = await import('../service.js');
    const { serverSettings } = await import('../settings.js');
    const url = `http://${LOOPBACK}:${flags.port}`;
    const uiUrl = `http://${LOOPBACK}:${flags.uiPort}`;
    const settings = serverSettings({
      ...keys,
      POSTRIDER_DATABASE_URL: folder.databaseUrl(),
      POSTRIDER_TEMPORAL_UI_URL: uiUrl,
      POSTRIDER_LOG_LEVEL: 'warn',
    });
    settings.POSTRIDER_ALLOW_NETWORKS += `,${LOOPBACK_NETWORKS}`;
    settings.POSTRIDER_MERCHANT_ALLOW_NETWORKS += `,${LOOPBACK_NETWORKS}`;
    await temporal.ready;

    const service = runService({
      settings,
      temporal: { connectionOptions: { address: temporal.address } },
      http: { host: LOOPBACK, port: flags.port, create: apiFor(settings) },
      until: stop,
      onReady() {
        folder.note({ url });
        folder.advertise();
        printWelcome({ url, uiUrl, folder, address: temporal.address, apiKey: settings.POSTRIDER_API_KEY });
      },
    });
    const lost = `Temporal stopped; nothing accepted is lost, so run this again (the cause is in ${folder.file('temporal.log')}).`;
    await Promise.race([
      service,
      temporal.exited.then(() => Promise.reject(new PostriderError('temporal_unavailable', lost))),
    ]);
  } finally {
    await temporal.stop();
    unlock();
  }
}

async function assertPortsFree({ port, temporalPort, uiPort }: DevFlags): Promise<void> {
  if (new Set([port, temporalPort, uiPort]).size < 3) {
    throw new PostriderError('invalid_settings', '--port, --temporal-port and --ui-port must all differ.');
  }
  await assertPortFree(port, '--port');
  await assertPortFree(temporalPort, '--temporal-port');
  await assertPortFree(uiPort, '--ui-port');
}

async function startOwnTemporal(folder: DataFolder, flags: DevFlags): Promise<TemporalServer> {
  const binary = await findTemporal((source) => printNote(`Fetching ${source}…`));
  const databaseFile = folder.file('temporal.db');
  const version = await serverVersionOf(binary);
  const { temporalServer = version } = folder.notes();
  // The dev server does not migrate its database.
  if (temporalServer !== version && existsSync(databaseFile)) {
    throw new PostriderError(
      'invalid_settings',
      `${databaseFile} was written by Temporal server ${temporalServer}, and ${binary} has ${version}; set POSTRIDER_TEMPORAL_BIN to a CLI with ${temporalServer}, or use a new --data-dir.`,
    );
  }
  folder.note({ temporalServer: version });
  return startTemporal({
    binary,
    port: flags.temporalPort,
    uiPort: flags.uiPort,
    databaseFile,
    logFile: folder.file('temporal.log'),
  });
}

function printWelcome(where: {
  url: string;
  uiUrl: string;
  address: string;
  apiKey: string;
  folder: DataFolder;
}): void {
  // A key that the user chose is theirs to type in; it may be one that must stay out of a captured output.
  const isOurs = where.apiKey === where.folder.keys().POSTRIDER_API_KEY;
  const links = table([
    ['Portal', isOurs ? `${where.url}/#token=${where.apiKey}` : `${where.url}/ (sign in with POSTRIDER_API_KEY)`],
    ['Temporal UI', where.uiUrl],
    ['REST API', `${where.url}/v1 (described at /openapi.json)`],
    ['Temporal', where.address],
    ['Data and keys', where.folder.path],
  ]);
  printLines(
    'Postrider is ready. Ctrl-C stops it.',
    '',
    ...links.map((line) => `  ${line}`),
    '',
    'Try it, in two other terminals:',
    '',
    '  npx postrider listen --fail 1',
    `  npx postrider send http://127.0.0.1:9000 --payload '{"hello":"world"}' --wait`,
    '',
  );
}
