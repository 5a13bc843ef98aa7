import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import type { Client } from '@temporalio/client';
import type { Browser } from 'playwright-core';
import { openStore } from '../../src';
import { DAY } from '../../src/core/time';
import { launchChromium } from '../../test/support/chromium';
import { createDatabase, startPostgres } from '../../test/support/postgres';
import { serviceSettings, startService } from '../../test/support/processes';
import { API_KEY, DELIVERIES, ENCRYPTION_KEY, ENDPOINTS } from '../../test/support/rest';
import { scratchDirectory } from '../../test/support/scratch';
import { startTestTemporal } from '../../test/support/temporal';
import { until } from '../../test/support/until';
import { createFirstSchema, ENDPOINTS_IN_LOG, fillLog, idInLog } from '../support/fill-log';
import { inParallel, median, repeated, timed } from '../support/measure';
import { printTable, printTargets, target } from '../support/report';
import { lightClient, temporalAt } from '../support/rig';

const [SMALL, LARGE] = [10_000, 1_000_000];
const MATCHING = 'an event for 50 or 5,000 filtered endpoints';

type Server = Awaited<ReturnType<typeof serveLog>>;
/** Does an operation once, and returns its time. */
type Operation = (server: Server, turn: number) => Promise<number>;

/** The same operations on a log of 10,000 deliveries and one of 1,000,000, taking turns. */
export async function largeLog(): Promise<void> {
  const [temporal, postgres] = await Promise.all([startTestTemporal(), startPostgres()]);
  const client = await temporalAt(temporal.address);
  const engines = {
    SQLite: async () => join(scratchDirectory(), 'log.db'),
    PostgreSQL: () => createDatabase(postgres.url),
  };
  const browser = await launchChromium();
  const worst = [];
  for (const [engine, newDatabase] of Object.entries(engines)) {
    const small = await serveLog(temporal.address, await newDatabase(), SMALL);
    const large = await serveLog(temporal.address, await newDatabase(), LARGE);
    const rows: [string, number, number, number][] = [
      ['migrate from schema 1', small.migrationMs, large.migrationMs, large.migrationMs / small.migrationMs],
    ];
    for (const [name, turns, operation] of [...operations(client), ...pages(browser)]) {
      const times = await repeated(
        turns + 1,
        async (turn) => [await operation(small, turn), await operation(large, turn)] as const,
      );
      const [few, many] = [
        median(times.slice(1).map((pair) => pair[0])),
        median(times.slice(1).map((pair) => pair[1])),
      ];
      rows.push([name, few, many, many / few]);
    }
    printTable(`${engine}: median ms`, [['', '10,000 rows', '1,000,000 rows', 'ratio'], ...rows]);
    const ratios = rows.filter(([name]) => name.startsWith('portal')).map((row) => row[3]);
    worst.push(
      target(`${engine}: the worst page`, Math.max(...ratios), 'at most', 2),
      target(`${engine}: matching, ms`, rows.find(([name]) => name === MATCHING)?.[2] ?? Number.NaN, 'at most', 100),
    );
    await Promise.all([small.stop(), large.stop()]);
  }
  printTargets(...worst);
  await Promise.all([client.connection.close(), browser.close()]);
  await Promise.all([temporal.stop(), postgres.remove()]);
}

async function serveLog(temporalAddress: string, databaseUrl: string, rows: number) {
  await createFirstSchema(databaseUrl);
  await fillLog(databaseUrl, 'msg', rows, Date.now());
  const migrationMs = await timed(async () =>
    (await openStore({ databaseUrl, encryptionKey: ENCRYPTION_KEY })).close(),
  );
  const taskQueue = randomUUID();
  const server = await startService('serve', serviceSettings(temporalAddress, databaseUrl, taskQueue));
  // A hundredth as many endpoints as deliveries. Half are one account's, each with a filter of its own.
  await inParallel(rows / 100 - ENDPOINTS_IN_LOG, (n) =>
    lightClient(server.url).addEndpoint({
      url: `http://127.0.0.1:1/${n}`,
      ...(n < rows / 200
        ? { account: 'filtered', filter: { 'data.store': n, 'data.amount': { $gte: 100 } } }
        : { account: `other${n}` }),
    }),
  );
  await repeated(ENDPOINTS_IN_LOG, (n) =>
    server.api('PUT', `${ENDPOINTS}/ep${n}`, { account: `shop${n}`, url: 'http://127.0.0.1:1/' }),
  );
  return { ...server, migrationMs, databaseUrl, taskQueue, rows };
}

function operations(temporal: Client): [string, number, Operation][] {
  const get = (name: string, path: (server: Server, turn: number) => string): [string, number, Operation] => [
    name,
    40,
    (server, turn) =>
      timed(async () => {
        const { status, text } = await server.api('GET', path(server, turn));
        if (status !== 200) throw new Error(text);
      }),
  ];
  const list = (query: string) => get(`list ${query || 'all'}`, () => `${DELIVERIES}?${query}`);
  const anyRow = ({ rows }: Server, turn: number) => 1 + ((turn * 7_654_321) % rows);
  return [
    list(''),
    list('status=permanently_failed'),
    list('status=cancelled'),
    list('kind=submission&status=permanently_failed'),
    list('account=shop3'),
    list('endpointId=ep3&status=permanently_failed'),
    list('account=shop3&eventType=type1'),
    list('account=shop3&eventType=unused'),
    list('account=shop3&kind=submission&status=permanently_failed&limit=5'),
    get('list the older half', ({ rows }) => `${DELIVERIES}?until=${new Date(Date.now() - rows * 500).toISOString()}`),
    get('list by reference', (server, turn) => `${DELIVERIES}?reference=order-${anyRow(server, turn)}`),
    get('read', (server, turn) => `${DELIVERIES}/${idInLog('msg', anyRow(server, turn))}`),
    get('endpoints that fail', () => `${ENDPOINTS}?state=failing`),
    get('search endpoints', () => `${ENDPOINTS}?search=shop1`),
    [MATCHING, 20, match],
    ['deactivate, with 100 waiting', 5, deactivate],
    ['prune 500', 5, (server, turn) => prune(temporal, server, turn)],
  ];
}

function match({ url }: Server): Promise<number> {
  const event = { account: 'filtered', eventType: 'paid' };
  return timed(() => lightClient(url).post('/v1/events', event, '{"data":{"store":7,"amount":5}}'));
}

async function deactivate({ api, url }: Server): Promise<number> {
  const waiting = async () =>
    (await api('GET', `${DELIVERIES}?endpointId=ep0&status=pending&limit=100`)).body.data.length;
  await api('PATCH', `${ENDPOINTS}/ep0`, { active: true });
  await inParallel(100, () => lightClient(url).send({ endpointId: 'ep0', policy: { initialDelayMs: DAY } }));
  await until(async () => (await waiting()) === 100);
  return timed(async () => {
    await api('PATCH', `${ENDPOINTS}/ep0`, { active: false });
    await until(async () => (await waiting()) === 0);
  });
}

async function prune(temporal: Client, { api, databaseUrl, taskQueue }: Server, turn: number): Promise<number> {
  await fillLog(databaseUrl, `old${turn}`, 500, Date.now() - 100 * DAY);
  const elapsedMs = await timed(() =>
    temporal.workflow.execute('logMaintenance', { workflowId: randomUUID(), taskQueue }),
  );
  if ((await api('GET', `${DELIVERIES}/${idInLog(`old${turn}`, 1)}`)).status !== 404)
    throw new Error('Nothing was pruned.');
  return elapsedMs;
}

/** From opening each page of the portal in a new tab until it shows its data. */
function pages(browser: Browser): [string, number, Operation][] {
  const routes = {
    history: ['/', '.list tbody tr'],
    'a delivery': [`/deliveries/${idInLog('msg', 7)}`, 'text=order-7'],
    orders: ['/orders', '.list tbody tr'],
    endpoints: ['/endpoints', '.list tbody tr'],
    'a search of endpoints': ['/endpoints?state=healthy&search=shop1', '.list tbody tr'],
    events: ['/events', '.list tbody tr'],
    'an endpoint': ['/endpoints/ep3', 'text=shop3'],
  } as const;
  return Object.entries(routes).map(([name, [route, selector]]) => [
    `portal: ${name}`,
    5,
    async ({ url }) => {
      const page = await browser.newPage();
      await page.goto(`${url}/#token=${API_KEY}`);
      await page.locator('.list').waitFor();
      await page.goto('about:blank');
      const elapsedMs = await timed(async () => {
        await page.goto(`${url}/#${route}`);
        await page.locator(selector).first().waitFor();
      });
      await page.close();
      return elapsedMs;
    },
  ]);
}
