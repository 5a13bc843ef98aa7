// On PostgreSQL, and behind a reverse proxy that serves the portal under a path.
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer, request as forward } from 'node:http';
import { setTimeout } from 'node:timers/promises';
import { afterAll, beforeAll, describe, expect, inject, test } from 'vitest';
import { accessibilityFaults, useBrowser } from './support/browser';
import { makeAuthority } from './support/certificate';
import { button, confirm, dialog, field, hasRows, hasStatus, link, portalOf, rows, sees } from './support/portal';
import { freePort } from './support/ports';
import { createDatabase } from './support/postgres';
import { ROOT, startProcess } from './support/processes';
import { ORDER, respond, startReceiver } from './support/receiver';
import { API_KEY, ENDPOINTS } from './support/rest';
import { PATIENT, useStack } from './support/stack';
import { until } from './support/until';

let dashboardPort;
const stack = useStack(async () => {
  dashboardPort = await freePort();
  return {
    databaseUrl: await createDatabase(inject('postgresUrl')),
    api: { frameAncestors: [`http://localhost:${dashboardPort}`] },
  };
});
const proxy = createServer((incoming, response) => {
  const { method, headers, url } = incoming;
  const onward = forward(stack.url + url.replace('/hooks', ''), { method, headers }, (answer) =>
    answer.pipe(response.writeHead(answer.statusCode, answer.headers)),
  );
  incoming.pipe(onward.on('error', () => response.destroy()));
});
beforeAll(() => once(proxy.listen(0, '127.0.0.1'), 'listening'));
afterAll(() => proxy.close().closeAllConnections());
const base = () => `http://127.0.0.1:${proxy.address().port}/hooks`;
const openTab = useBrowser();
const { go, openAsOperator, openAsMerchant } = portalOf(stack, openTab, base);
const newAccount = () => `shop-${randomUUID()}`;
const endpointsOf = async (account) => (await stack.api('GET', `${ENDPOINTS}?account=${account}`)).body.data;
const focused = (page) => page.evaluate('document.activeElement.tagName');

test('a merchant adds, filters, tests, replays, rotates, pauses and deletes an endpoint', async () => {
  const account = newAccount();
  const receiver = await startReceiver();
  await stack.api('PUT', '/v1/event-types/invoice.paid', { description: 'Paid in full.', example: { amount: 1 } });
  for (const amount of [5, 500])
    await stack.client.publish({ account, eventType: 'invoice.paid', payload: { amount } });
  const page = await openAsMerchant(account, 'manage', '/event-types');
  await sees(page, 'Paid in full.');
  await link(page, 'Endpoints').click();
  await button(page, 'Add endpoint').click();
  expect(
    await dialog(page)
      .getByLabel(/Account|policy|Most attempts|at once/)
      .count(),
  ).toBe(0);
  await field(page, 'URL').fill(receiver.url);
  await field(page, 'Events').selectOption('chosen');
  await dialog(page).getByLabel('invoice.paid').check();
  await field(page, 'Filter').fill('{"amount":{"$regex":"5"}}');
  await button(dialog(page), 'Add endpoint').click();
  await sees(dialog(page), /^Filter: .*unknown field/);
  expect([await field(page, 'Filter').getAttribute('aria-invalid'), await focused(page)]).toEqual(['true', 'TEXTAREA']);
  await field(page, 'Filter').fill('{"amount":{"$gte":100}}');
  await button(page, 'Try it on recent events').click();
  await sees(page, 'It would take 1 of the last 2 events.');
  expect(await accessibilityFaults(page)).toEqual([]);

  // The first answer is lost.
  await page.route('**/v1/webhooks/endpoints', (route) => route.fetch().then(() => route.abort()), { times: 1 });
  await button(dialog(page), 'Add endpoint').click();
  await sees(dialog(page), 'It may have done this all the same');
  await confirm(page, 'Add endpoint');
  const secret = await dialog(page).locator('code').textContent();
  await confirm(page, 'Done');
  expect(await endpointsOf(account)).toMatchObject([{ eventTypes: ['invoice.paid'], locked: false }]);

  await rows(page).getByRole('link').click();
  await button(page, 'Show secret').click();
  await sees(dialog(page), secret);
  await confirm(page, 'Done');
  await button(page, 'Replay').click();
  await confirm(page, 'Send 1 event');
  await until(() => receiver.requests.length === 1);
  await button(page, 'Send a test').click();
  await field(page, 'What to send').selectOption('invoice.paid');
  await button(dialog(page), 'Send').click();
  await hasStatus(page, 'Success');
  expect(receiver.requests.map(({ body }) => body)).toEqual(['{"amount":500}', '{"amount":1}']);
  await link(page, 'Jobs').click();
  await sees(page, 'Replay finished. 1 of 1 event');

  await link(page, 'Endpoints').click();
  await rows(page).getByRole('link').click();
  await button(page, 'Rotate secret').click();
  await button(dialog(page), 'Rotate secret').click();
  await button(dialog(page), 'Done').dispatchEvent('click', { detail: 2 });
  await confirm(page, 'Done');
  await sees(page, 'Two secrets are signing.');
  await button(page, 'Deactivate').click();
  await confirm(page, 'Deactivate');
  await sees(page, 'The merchant deactivated it');
  await button(page, 'Delete').click();
  await confirm(page, 'Delete');
  await sees(page, 'No endpoints yet');
});

test('a token that only reads, or a locked endpoint, is offered no action that it lacks', async () => {
  const { id, account } = await stack.createEndpoint({ url: (await startReceiver(() => 500)).url, maxAttempts: 1 });
  await stack.reaches(await stack.send({ endpointId: id }), 'permanently_failed');
  const buttons = (page) => page.locator('main button').allTextContents();
  const reader = await openAsMerchant(account, 'read');
  await link(reader, 'Webhook').click();
  await sees(reader, 'Every attempt failed.');
  expect(await reader.locator('main').textContent()).not.toContain('Retry');
  const manager = await openAsMerchant(account, 'manage', `/endpoints/${id}`);
  await sees(manager, 'The sender alone');
  expect((await buttons(manager)).filter((text) => !text.startsWith('Copy'))).toEqual(['Send a test']);
});

test('an endpoint is added by keyboard alone', async () => {
  const account = newAccount();
  const page = await openAsMerchant(account, 'manage', '/endpoints');
  await button(page, 'Add endpoint').press('Enter');
  await field(page, 'URL').waitFor();
  await page.keyboard.type('https://shop.example/typed\n');
  await sees(dialog(page), 'The signing secret');
  expect(await endpointsOf(account)).toMatchObject([{ url: 'https://shop.example/typed' }]);
});

test('a merchant sets OAuth2, a certificate and Ed25519, is told which field is wrong, and removes one', async () => {
  const account = newAccount();
  const { issue } = makeAuthority();
  const { cert, key } = issue('shop');
  const page = await openAsMerchant(account, 'manage', '/endpoints');
  await button(page, 'Add endpoint').click();
  await field(page, 'Signature').selectOption('ed25519');
  for (const label of ['OAuth2', 'Certificates']) await field(page, label).selectOption('set');
  const texts = {
    URL: 'https://shop.example',
    'Token URL': 'https://id.example',
    'Client id': 'a',
    'Client secret': 'b',
    'Client certificate': cert,
    'Private key': issue('other').key,
  };
  for (const [label, text] of Object.entries(texts)) await field(page, label).fill(text);
  await button(dialog(page), 'Add endpoint').click();
  await sees(page, 'Private key: does not match');
  expect(await accessibilityFaults(page)).toEqual([]);
  await field(page, 'Private key').fill(key);
  await confirm(page, 'Add endpoint');
  await sees(dialog(page), 'with this public key');
  await confirm(page, 'Done');
  const [{ id, publicKey }] = await endpointsOf(account);
  await go(page, `/endpoints/${id}`);
  await button(page, 'Edit').click();
  await field(page, 'OAuth2').selectOption('remove');
  await confirm(page, 'Save');
  expect(await endpointsOf(account)).toMatchObject([{ publicKey, hasOauth2: false, hasClientCertificate: true }]);
});

describe('a page says what happened', () => {
  test('an edit keeps what a colleague has changed since the form was opened', async () => {
    const { id, account } = await stack.createEndpoint({
      url: 'https://shop.example',
      eventTypes: ['b', 'invoice.paid'],
    });
    const page = await openAsOperator(`/endpoints/${id}`);
    await button(page, 'Edit').click();
    const theirs = { eventTypes: ['c'], locked: false, description: 'theirs' };
    await stack.api('PATCH', `${ENDPOINTS}/${id}`, { ...theirs, headers: { 'X-Key': 'k' } });
    await field(page, 'Requests a second').fill('5');
    await confirm(page, 'Save');
    expect(await endpointsOf(account)).toMatchObject([{ ...theirs, rateLimit: 5, headerNames: ['X-Key'] }]);
  });

  test('a second click on the same spot retries no other delivery, and the focus stays near', async () => {
    const account = newAccount();
    const receiver = await startReceiver(({ count }) => (count === 1 ? 500 : 200));
    for (const _ of [1, 2])
      await stack.reaches(await stack.send({ url: receiver.url, account, maxAttempts: 1 }), 'permanently_failed');
    const page = await openAsOperator(`/?account=${account}&status=permanently_failed`);
    await hasRows(page, 2);
    await page.clock.install();
    await page.clock.pauseAt(Date.now() + 1000);
    const { x, y } = await button(rows(page).first(), 'Retry').boundingBox();
    await page.mouse.click(x + 5, y + 5);
    await until(() => receiver.requests.length === 3);
    for (let n = 0; n < 7; n++) await page.clock.runFor(100).then(() => setTimeout(100));
    await page.mouse.click(x + 5, y + 5);
    await page.clock.resume();
    await hasRows(page, 1);
    expect([receiver.requests.length, await focused(page)]).toEqual([3, 'TABLE']);
  });

  test('an order is posted again only after a question that names it', async () => {
    const reference = randomUUID();
    await stack.client.submit({ url: (await startReceiver(() => 422)).url, payload: {}, reference });
    const page = await openAsOperator('/orders');
    await button(rows(page).filter({ hasText: reference }), 'Retry').click();
    await sees(dialog(page), `Send order ${reference} again?`);
  });

  test('a cancel that waits for an attempt shows after a reload, and then its outcome', async () => {
    const receiver = await startReceiver(() => 'hold');
    const id = await stack.send({ url: receiver.url, policy: { timeoutMs: 100_000 } });
    const held = await until(() => receiver.requests[0]);
    const page = await openAsOperator(`/deliveries/${id}`);
    await button(page, 'Cancel').click();
    await confirm(page, 'Cancel webhook');
    await sees(page, 'will be cancelled, unless the attempt');
    await page.reload();
    await sees(page, 'A cancel waits for the attempt');
    respond(held, ORDER);
    await hasStatus(page, 'Success');
    expect(await page.getByText('A cancel waits').count()).toBe(0);
  });

  test('a bulk retry names its scope, and says what an inactive endpoint kept back', async () => {
    const { id: endpointId } = await stack.createEndpoint({ url: 'https://shop.example', active: false });
    await stack.reaches(await stack.send({ endpointId }), 'permanently_failed');
    const page = await openAsOperator();
    await button(page, 'Filters').click();
    await page.getByLabel('Account').fill('typed, and not applied');
    await button(page, 'Retry all that match').click();
    await sees(dialog(page), 'Every account');
    await go(page, '/jobs');
    await dialog(page).waitFor({ state: 'detached' });
    await go(page, `/?endpointId=${endpointId}`);
    await button(page, 'Retry all that match').click();
    await confirm(page, 'Retry 1 webhook');
    await sees(page, /0 of 1 webhook started a new round. 1 could not be sent/);
  });

  test('no attempt is promised past an expiry, or for a deleted endpoint; a cut answer is marked', async () => {
    const { url } = await startReceiver(() => ({ status: 500, body: 'x'.repeat(20_000) }));
    const { id: endpointId } = await stack.createEndpoint({ url, policy: PATIENT });
    const id = await stack.send({ endpointId, expiresAt: new Date(Date.now() + 600_000).toISOString() });
    const page = await openAsOperator(`/deliveries/${id}`);
    await sees(page, 'before its next attempt');
    await sees(page, 'Only the first 16 KiB');
    await stack.api('DELETE', `${ENDPOINTS}/${endpointId}`);
    await sees(page, 'Its endpoint has been deleted');
    expect(await button(page, 'Retry').count()).toBe(0);
    await go(page, `/deliveries/${(await stack.client.send({ endpointId, body: 'never' })).id}`);
    await sees(page, 'exactly as it was given');
  });

  test('a server that hangs is said to', async () => {
    const page = await openAsOperator('/orders');
    await page.route('**/v1/webhooks/endpoints*', () => {});
    await go(page, '/endpoints');
    await sees(page.getByRole('alert'), 'did not answer within 15 seconds');
  });
});

test('endpoints are found by state and search, differ by their query, and Back keeps the place', async () => {
  const account = newAccount();
  for (let n = 0; n < 30; n++)
    await stack.createEndpoint({ account, url: `https://shop.example/?n=${n}`, active: n !== 7 });
  const page = await openAsOperator('/endpoints');
  await page.getByRole('searchbox').fill(account.toUpperCase());
  await page.keyboard.press('Enter');
  await page.waitForURL(/search=/);
  await hasRows(page, 30);
  await link(page, 'shop.example/?n=0').click();
  await hasStatus(page, 'Active');
  await page.goBack();
  await until(() => page.evaluate('scrollY > 500'));
  await link(page, 'Inactive').click();
  await hasRows(page, 1);
  expect(await rows(page).textContent()).toContain('?n=7');
});

test('a link works in a new tab and pasted as the key; signing out, or a huge paste, leaves a clean form', async () => {
  const account = newAccount();
  const page = await openAsMerchant(account, 'retry', '/?eventType=private');
  const second = await page.context().newPage();
  await go(second, '/orders');
  await sees(second, 'Orders that need a decision');
  await button(page, 'Sign out').click();
  await page.reload();
  const key = page.getByLabel('API key, token or portal link');
  await key.fill('x'.repeat(20_000));
  await page.keyboard.press('Enter');
  await sees(page.getByRole('alert'), 'The key is wrong');
  await key.fill((await stack.api('POST', `/v1/accounts/${account}/tokens`)).body.portalUrl);
  await page.keyboard.press('Enter');
  await sees(page, 'Nothing has been sent yet');
  expect(page.url()).toBe(`${base()}/#/`);
});

test('the dashboard example embeds the portal from another origin', async ({ onTestFinished }) => {
  const env = { PORT: String(dashboardPort), POSTRIDER_URL: stack.url, POSTRIDER_API_KEY: API_KEY };
  const dashboard = startProcess(process.execPath, ['--import', 'tsx', 'examples/dashboard.mts'], { cwd: ROOT, env });
  onTestFinished(() => dashboard.stop());
  await dashboard.printed('The dashboard is at');
  const { page } = await openTab(`http://localhost:${dashboardPort}/`, stack.url);
  const frame = page.frameLocator('iframe');
  await link(frame, 'Endpoints').click();
  await button(frame, 'Add endpoint').click();
  await field(frame, 'URL').fill('https://shop.example/embedded');
  await confirm(frame, 'Add endpoint');
  expect([await endpointsOf('shop'), await button(frame, 'Sign out').count()]).toMatchObject([
    [{ url: 'https://shop.example/embedded' }],
    0,
  ]);
});
