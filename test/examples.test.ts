import { randomBytes, randomUUID } from 'node:crypto';
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { Client, Connection } from '@temporalio/client';
import { bundleWorkflowCode, DefaultLogger, NativeConnection, Runtime, Worker } from '@temporalio/worker';
import { Webhook } from 'standardwebhooks';
import { afterAll, beforeAll, describe, expect, inject, test } from 'vitest';
import { freePort } from './support/ports';
import { createDatabase, query } from './support/postgres';
import { ROOT, startDev, startProcess } from './support/processes';
import { inTurn, ORDER, respond, startReceiver } from './support/receiver';
import { API_KEY, DELIVERIES, ENDPOINTS, restClient, SIGNING_SECRET } from './support/rest';
import { scratchDirectory } from './support/scratch';
import { until } from './support/until';

let dev: Awaited<ReturnType<typeof startDev>>;
const started = [];

beforeAll(async () => {
  dev = await startDev({ env: { POSTRIDER_API_KEY: API_KEY, POSTRIDER_SIGNING_SECRET: SIGNING_SECRET } });
});

afterAll(async () => {
  await Promise.all(started.map((example) => example.stop()));
  await dev.stop();
});

function start(file, env = {}, args = []) {
  const example = startProcess(process.execPath, ['--import', 'tsx', join('examples', file), ...args], {
    cwd: ROOT,
    env: { TEMPORAL_ADDRESS: dev.address, ...env },
  });
  started.push(example);
  return example;
}

async function startServer(file, env) {
  const PORT = String(await freePort());
  const server = start(file, { PORT, ...env });
  const url = `http://127.0.0.1:${PORT}`;
  await server.printed(url);
  return { ...server, url, call: restClient(url) };
}

const reaches = (id, status, round = 1) =>
  until(async () => {
    const { body } = await dev.api('GET', `${DELIVERIES}/${id}`);
    return body.status === status && body.round === round;
  });

test('the demo shows a retry, an order, a re-drive, ordering and a burst beside a running dev, and leaves nothing behind', async () => {
  const TMPDIR = scratchDirectory();
  const env = { TMPDIR, POSTRIDER_TEMPORAL_BIN: inject('temporalBinary'), POSTRIDER_TASK_QUEUE: 'elsewhere' };
  const { code, stdout, stderr } = await start('demo.mts', env).exited;

  expect({ code, stderr }).toEqual({ code: 0, stderr: '' });
  expect(stdout.match(/(?<=→ )\d+|(?<=⇒ ).*/g)).toEqual([
    ...['503', '200', 'success at attempt 2 of 10 in round 1'],
    ...['500', '200', 'success at attempt 2 of 4 in round 1, order_id A-1042'],
    ...['500', '500', '500', 'permanently_failed (exhausted) at attempt 3 of 3 in round 1'],
    ...['200', 'success at attempt 1 of 3 in round 2'],
    ...['503', '200', '200', '200'],
  ]);
  expect(stdout.match(/(?<=webhooks\?)\w+/g)).toEqual(['created', 'created', 'paid', 'shipped']);
  expect(stdout).toContain('All arrived within');
  expect(stdout).toContain('`npm start` keeps the service');
  expect(readdirSync(TMPDIR).filter((name) => name.startsWith('postrider'))).toEqual([]);
  expect((await dev.api('GET', DELIVERIES)).body.data).toEqual([]);
});

test('the Express application sends one webhook for a payment that is confirmed twice', async () => {
  const merchant = await startReceiver();
  const { call } = await startServer('express-sender.mts', { MERCHANT_URL: merchant.url });
  const confirm = (amountCents) => call('POST', '/payments/pay_1/confirm', { amountCents });

  const { status, body } = await confirm(4200);
  expect(status).toBe(202);
  await until(async () => (await call('GET', `/deliveries/${body.deliveryId}`)).body.status === 'success');
  expect(await confirm(4200)).toMatchObject({ status: 202, body });
  expect(await confirm(1)).toMatchObject({ status: 409, body: { code: 'idempotency_conflict' } });
  expect(await call('GET', '/deliveries/unknown')).toMatchObject({ status: 404, body: { code: 'not_found' } });
  expect(merchant.requests.map((request) => JSON.parse(request.body))).toEqual([
    { type: 'payment.succeeded', paymentId: 'pay_1', amountCents: 4200 },
  ]);
});

test('the receiver takes a webhook once, and refuses what is not signed with its secret', async () => {
  const receiver = await startServer('receiver.mts', { WEBHOOK_SECRET: SIGNING_SECRET });
  const { id } = (await dev.api('POST', DELIVERIES, { url: receiver.url, payload: { n: 1 } })).body;
  await reaches(id, 'success');
  await dev.api('POST', `${DELIVERIES}/${id}/retry`);
  await reaches(id, 'success', 2);

  const now = new Date();
  const otherSecret = {
    'webhook-id': 'other',
    'webhook-timestamp': String(Math.floor(now.getTime() / 1000)),
    'webhook-signature': new Webhook(randomBytes(24).toString('base64')).sign('other', now, '{}'),
  };
  expect(await receiver.call('POST', '/', {}, otherSecret)).toMatchObject({
    status: 401,
    body: { code: 'wrong_signature' },
  });
  expect(await receiver.call('POST', '/')).toMatchObject({ status: 401, body: { code: 'missing_signature' } });
  const { stdout } = await receiver.stop();
  expect(stdout.match(/^(Accepted|Dropped).*/gm)).toEqual([`Accepted ${id}: {"n":1}`, `Dropped a duplicate of ${id}`]);
});

async function startMerchant(behaviour) {
  const merchant = await startReceiver(behaviour);
  const endpoint = { account: 'merchant', url: merchant.url, eventTypes: [] };
  const { id, secret } = (await dev.api('POST', ENDPOINTS, endpoint)).body;
  return { ...merchant, endpointId: id, secret };
}

describe('the checkout', () => {
  let worker: ReturnType<typeof start>;
  beforeAll(async () => {
    worker = start('checkout/worker.mts');
    await worker.printed('Waiting for checkouts');
  });

  const unansweredThenRefused = ({ count, response }) => (count === 1 ? response.destroy() && 'hold' : 422);

  test.concurrent.each([
    ['is accepted', inTurn(ORDER), undefined, 'captured', ['Authorized', 'Captured']],
    ['is refused and then re-driven', inTurn(422, ORDER), 'retry', 'captured', ['Authorized', 'Captured']],
    ['is refused and then cancelled', inTurn(422), 'cancel', 'released', ['Authorized', 'Released']],
    ['is refused and the shopper leaves', inTurn(422), 'SIGINT', 'released', ['Authorized', 'Released']],
    ['went unanswered and is then cancelled', unansweredThenRefused, 'cancel', 'needs_review', ['Authorized']],
    ['got no order_id and is then cancelled', inTurn(200), 'cancel', 'needs_review', ['Authorized']],
    ['got a 504 and the shopper leaves', inTurn(504, 409), 'SIGINT', 'needs_review', ['Authorized']],
  ])('settles the card when the order %s', async (_name, behaviour, command, outcome, cardActions) => {
    const merchant = await startMerchant(behaviour);
    const checkout = start('checkout/start.mts', { ENDPOINT_ID: merchant.endpointId });
    const { id, body, headers } = await until(() => merchant.requests[0]);
    const cartId = new Webhook(merchant.secret).verify(body, headers).cart_id;
    await checkout.printed('Checking out');
    if (command) await worker.printed(`Order ${id} failed`);
    if (command === 'SIGINT') process.kill(checkout.pid, command);
    else if (command) await dev.api('POST', `${DELIVERIES}/${id}/${command}`);
    expect(await checkout.exited).toMatchObject({
      code: 0,
      stdout: expect.stringContaining(`${cartId}: ${outcome}\n`),
    });
    expect(worker.output.stdout.match(new RegExp(`^\\w+(?= hold-${cartId})`, 'gm'))).toEqual(cardActions);
    if (outcome !== 'captured') await reaches(id, 'cancelled');
  });
});

describe('a checkout that is cancelled', () => {
  let connection: NativeConnection;
  let client: Client;
  let workflowBundle;
  beforeAll(async () => {
    const logger = new DefaultLogger('ERROR');
    Runtime.install({ logger, shutdownSignals: [] });
    connection = await NativeConnection.connect({ address: dev.address });
    client = new Client({ connection });
    const workflowsPath = join(ROOT, 'examples', 'checkout', 'workflows.ts');
    workflowBundle = await bundleWorkflowCode({ workflowsPath, logger });
  });
  afterAll(() => connection.close());

  /** Runs a checkout on a worker of its own. `during` has its handle, and a function that ends the authorization. */
  async function checkOut(endpointId, during) {
    const id = randomUUID();
    const calls = [];
    let authorize;
    const authorized = new Promise((resolve) => {
      authorize = () => resolve('hold');
    });
    const activities = {
      authorizeCard: () => calls.push('authorize') && authorized,
      captureCard: async () => void calls.push('capture'),
      releaseCard: async () => void calls.push('release'),
      alertSupport: async () => {},
    };
    const worker = await Worker.create({ connection, taskQueue: id, workflowBundle, activities });
    return worker.runUntil(async () => {
      const args = [{ id, amountCents: 1, endpointId }];
      const handle = await client.workflow.start('checkout', { taskQueue: id, workflowId: id, args });
      await until(() => calls.length > 0);
      await during(handle, authorize);
      return { outcome: await handle.result(), calls };
    });
  }

  test('amid the authorization releases the hold that it gets, and submits nothing', async () => {
    const merchant = await startMerchant(() => ORDER);
    const ended = await checkOut(merchant.endpointId, (handle, authorize) => handle.cancel().then(authorize));
    expect(ended).toEqual({ outcome: 'released', calls: ['authorize', 'release'] });
    expect((await dev.api('GET', `${DELIVERIES}?endpointId=${merchant.endpointId}`)).body.data).toEqual([]);
  });

  test('after naming an unknown endpoint releases the hold', async () => {
    const ended = await checkOut('unknown', async (handle, authorize) => {
      authorize();
      await until(async () => {
        const { data } = (await dev.api('GET', `${DELIVERIES}?reference=${handle.workflowId}`)).body;
        return data[0]?.status === 'permanently_failed';
      });
      await handle.cancel();
    });
    expect(ended).toEqual({ outcome: 'released', calls: ['authorize', 'release'] });
  });

  test('amid the submit cancels the order that it gets', async () => {
    const merchant = await startMerchant(() => 422);
    const ended = await checkOut(merchant.endpointId, async (handle, authorize) => {
      // Postrider's worker stands still, so the submit does too. Temporal is another process.
      process.kill(dev.pid, 'SIGSTOP');
      try {
        authorize();
        await until(async () => {
          const { pendingActivities } = (await handle.describe()).raw;
          return pendingActivities.some(({ activityType }) => activityType.name !== 'authorizeCard');
        });
        await handle.cancel();
      } finally {
        process.kill(dev.pid, 'SIGCONT');
      }
    });
    expect(ended).toEqual({ outcome: 'released', calls: ['authorize', 'release'] });
    const { data } = (await dev.api('GET', `${DELIVERIES}?endpointId=${merchant.endpointId}`)).body;
    expect(data).toMatchObject([{ status: 'cancelled' }]);
  });

  test.each([
    ['succeeds', ORDER, 'captured', ['authorize', 'capture']],
    ['is refused', 422, 'released', ['authorize', 'release']],
    ['gets a 504', 504, 'needs_review', ['authorize']],
  ])('amid a request that then %s goes by its answer', async (_name, answer, outcome, calls) => {
    const merchant = await startMerchant(inTurn('hold', answer));
    const ended = await checkOut(merchant.endpointId, async (handle, authorize) => {
      authorize();
      const held = await until(() => merchant.requests[0]);
      await handle.cancel();
      await until(async () => {
        const { events } = await client.workflow.getHandle(held.id).fetchHistory();
        return events.some((event) => event.workflowExecutionSignaledEventAttributes?.signalName === 'cancel');
      });
      respond(held, answer);
    });
    expect(ended).toEqual({ outcome, calls });
  });
});

test('the embedded worker delivers a payload that is in no raw history', async () => {
  const crm = await startReceiver();
  const { code, stdout, stderr } = await start('embedded/main.mts', {
    CRM_URL: crm.url,
    DATABASE_URL: `sqlite:${join(scratchDirectory(), 'log.db')}`,
    PAYLOAD_KEY: randomBytes(32).toString('hex'),
    STORE_KEY: randomBytes(32).toString('hex'),
    WEBHOOK_SECRET: SIGNING_SECRET,
  }).exited;
  expect({ code, stderr }).toMatchObject({ code: 0 });
  const [{ id, body, headers }] = crm.requests;
  expect(stdout).toContain(`Delivery ${id}: success`);
  expect(new Webhook(SIGNING_SECRET).verify(body, headers)).toMatchObject({ email: 'customer@example.com' });

  const connection = await Connection.connect({ address: dev.address });
  const { workflow } = new Client({ connection });
  const signUp = await until(async () => {
    for await (const run of workflow.list({ query: "WorkflowType = 'signUp'" })) return run;
  });
  for (const workflowId of [id, signUp.workflowId]) {
    const { history } = await workflow.workflowService.getWorkflowExecutionHistory({
      namespace: 'default',
      execution: { workflowId },
    });
    const raw = Buffer.from(history.constructor.encode(history).finish()).toString('latin1');
    expect(raw).toContain('binary/encrypted');
    expect(raw).not.toContain('customer@example.com');
  }
  await connection.close();
});

test('the outbox sends no event that was rolled back, and a killed relay loses and doubles none', async () => {
  const env = { APP_DATABASE_URL: await createDatabase(inject('postgresUrl')) };
  const sql = (text) => query(env.APP_DATABASE_URL, text);
  const receiver = await startReceiver();
  await dev.api('POST', ENDPOINTS, { account: 'shop', url: receiver.url, eventTypes: ['payment.*'] });
  await start('outbox/app.mts', env, ['kept']).exited;
  await start('outbox/app.mts', env, ['undone', 'rollback']).exited;
  await sql(
    "insert into outbox (account, event_type, body) select 'shop', 'payment.confirmed', n from generate_series(1, 1200) n",
  );
  // Holds the relay between its publishing and its commit, so that it is killed just there.
  await sql(`create function stall() returns trigger language plpgsql as 'begin perform pg_sleep(2); return null; end';
    create trigger stall after delete on outbox execute function stall()`);
  const first = start('outbox/relay.mts', env);
  await until(() => receiver.requests.length > 0);
  await first.stop('SIGKILL');
  start('outbox/relay.mts', env);
  await until(async () => (await sql('select 1 from outbox')).rowCount === 0);
  await until(async () => (await dev.api('GET', `${DELIVERIES}?account=shop&status=pending`)).body.data.length === 0);
  const bodies = receiver.requests.map(({ body }) => body);
  expect([bodies.length, new Set(bodies).size, bodies.filter((body) => body.includes('paymentId'))]).toEqual([
    1201,
    1201,
    ['{"paymentId":"kept"}'],
  ]);
});
