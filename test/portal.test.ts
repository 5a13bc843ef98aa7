import { randomUUID } from 'node:crypto';
import { describe, expect, test } from 'vitest';
import { standardSignature } from '../src/core/signing';
import { accessibilityFaults, useBrowser } from './support/browser';
import { button, confirm, dialog, hasRows, hasStatus, link, portalOf, rows, sees } from './support/portal';
import { inTurn, ORDER, respond, startReceiver } from './support/receiver';
import { API_KEY, DELIVERIES, ENDPOINTS } from './support/rest';
import { PATIENT, useStack } from './support/stack';
import { until } from './support/until';
import { busyEndpoint, queueUp } from './support/waiting';

const TEMPORAL_UI = 'https://temporal.example';
const stack = useStack({ api: { temporalUiUrl: TEMPORAL_UI } });
const openTab = useBrowser();

const newAccount = () => `shop-${randomUUID()}`;
const { go, openAsOperator, openAsMerchant } = portalOf(stack, openTab);

/** A webhook that has used its only attempt. A second request would succeed. */
async function failedWebhook(request = {}, answer = { status: 503, body: 'Down for maintenance' }) {
  const receiver = await startReceiver(inTurn(answer, 200));
  const id = await stack.send({ url: receiver.url, maxAttempts: 1, ...request });
  await stack.reaches(id, 'permanently_failed');
  return { id, receiver };
}

async function failedOrder(request, firstAnswer) {
  const receiver = await startReceiver((received) => (received.count === 1 ? firstAnswer(received) : ORDER));
  const order = { url: receiver.url, payload: {}, maxAttempts: 1, ...request };
  const { id } = (await stack.api('POST', '/v1/submissions?waitMs=0', order)).body;
  await stack.reaches(id, 'permanently_failed');
  return id;
}

function hangUp({ response }) {
  response.destroy();
  return 'hold';
}

describe('signing in', () => {
  test('a link leaves its key in neither the address, the history nor a request line, and outlasts a reload', async () => {
    const { page, requested } = await openTab(`${stack.url}/#token=${API_KEY}`);
    await sees(page, 'Delivery history');
    await page.reload();
    await sees(page, 'Operator');
    expect(await page.evaluate('navigation.entries().map((entry) => entry.url)')).toEqual([`${stack.url}/#/`]);
    expect(requested.map((url) => url.split('#')[0]).join()).not.toContain(API_KEY);
    expect(stack.logLines.join()).not.toContain(API_KEY);

    await button(page, 'Sign out').click();
    await button(page, 'Sign in').waitFor();
    expect(await page.evaluate('JSON.stringify([sessionStorage, localStorage])')).not.toContain(API_KEY);
  });

  test('a wrong key is explained, and the right one, typed, leads to the page that was asked for', async () => {
    const { page } = await openTab(`${stack.url}/#/endpoints`);
    await page.getByLabel('API key, token or portal link').fill('wrong');
    await page.keyboard.press('Enter');
    await sees(page.getByRole('alert'), 'The key is wrong');
    expect(await accessibilityFaults(page)).toEqual([]);
    await page.keyboard.type(API_KEY);
    await page.keyboard.press('Enter');
    await button(page, 'Add endpoint').waitFor();
  });

  test('a link opened in a signed-in tab takes over, until its token is revoked', async () => {
    const account = newAccount();
    const page = await openAsOperator();
    await page.goto((await stack.api('POST', `/v1/accounts/${account}/tokens`)).body.portalUrl);
    await sees(page.getByRole('banner'), account);
    await sees(page, 'Nothing has been sent yet');
    expect(page.url()).toBe(`${stack.url}/#/`);
    await stack.api('DELETE', `/v1/accounts/${account}/tokens`);
    await sees(page, 'ask for a new link');
  });
});

describe('deliveries', () => {
  test('find a failed delivery, read why, retry it and watch it succeed', async () => {
    const { id, receiver } = await failedWebhook({ reference: 'invoice 1042', eventType: 'invoice.paid' });
    await failedWebhook();
    const page = await openAsOperator();
    await link(page, 'Permanently failed').click();
    await page.locator('[aria-current=true]', { hasText: 'Permanently failed' }).waitFor();
    await page.getByRole('searchbox').fill('invoice 1042');
    await page.keyboard.press('Enter');
    await page.waitForURL(/search=/);
    await page.reload();
    await hasRows(page, 1);
    await link(page, 'invoice.paid').click();

    for (const text of ['Every attempt failed.', '503: service unavailable', 'Down for maintenance'])
      await sees(page, text);
    expect(await link(page, 'Open in Temporal').getAttribute('href')).toBe(
      `${TEMPORAL_UI}/namespaces/default/workflows/${id}`,
    );
    const retry = page.waitForRequest(/\/retry$/);
    await button(page, 'Retry').click();
    expect((await retry).postDataJSON()).toEqual({ ifRound: 1, ifStatus: ['permanently_failed'] });
    await hasStatus(page, 'Success');
    await sees(page, 'Round 2');
    expect(receiver.requests).toHaveLength(2);
  });

  test.each([
    ['retried it to a success', 'retry', 200, 'success', 2],
    ['retried it in vain', 'retry', 500, 'permanently_failed', 2],
    ['cancelled it', 'cancel', 200, 'cancelled', 1],
  ])('Retry sends nothing, and says so, once a colleague has %s', async (_name, command, answer, status, round) => {
    const { id, receiver } = await failedWebhook();
    receiver.behaviour = () => answer;
    const page = await openAsOperator(`/deliveries/${id}`);
    const seen = await stack.read(id);
    // The page stays as it is between two refreshes.
    await page.route(`**/deliveries/${id}`, (route) => route.fulfill({ json: seen }));
    await stack.api('POST', `${DELIVERIES}/${id}/${command}`);
    await stack.reaches(id, status, round);
    await button(page, 'Retry').click();
    await sees(page, `The webhook ${id} changed after you saw it, so it was not retried.`);
    expect(await stack.read(id)).toMatchObject({ status, round });
    expect(receiver.requests).toHaveLength(round);
  });

  test('an expired webhook can be sent again, after a question', async () => {
    const receiver = await startReceiver(() => 500);
    const expiresAt = new Date(Date.now() + 3000).toISOString();
    const id = await stack.send({ url: receiver.url, policy: PATIENT, expiresAt });
    const page = await openAsOperator(`/deliveries/${id}`);
    await sees(page, 'It expired');
    receiver.behaviour = () => 200;
    expect(await button(page, 'Cancel').count()).toBe(0);
    await button(page, 'Send again').click();
    await sees(dialog(page), 'with no expiry');
    await confirm(page, 'Send again');
    await sees(page, `The retry of webhook ${id} was accepted.`);
    await hasStatus(page, 'Success');
  });

  test('a waiting delivery is found by id, shows what is to come, and can be cancelled', async () => {
    const id = await stack.send({ url: (await startReceiver(() => 500)).url, policy: PATIENT });
    const page = await openAsOperator(`/?search=${id}`);
    await sees(rows(page), '1 of 3');
    await sees(rows(page), /^in \d+ (h|min)/);
    await link(page, 'Webhook').click();
    await sees(page, '1 more attempt if it fails');
    await button(page, 'Cancel').click();
    await confirm(page, 'Cancel webhook');
    await hasStatus(page, 'Cancelled');
  });

  test('bulk retry counts first, and retries only what matches', async () => {
    const account = newAccount();
    const matching = await Promise.all([1, 2, 3].map(() => failedWebhook({ account, eventType: 'refund.made' })));
    const other = await failedWebhook({ account, eventType: 'invoice.paid' });
    const page = await openAsOperator(`/?account=${account}`);
    await hasRows(page, 4);
    await button(page, 'Filters').click();
    await page.getByLabel('Event type').fill('refund.made');
    await page.getByLabel('Kind').selectOption('Webhooks');
    await button(page, 'Apply').click();
    await hasRows(page, 3);
    expect(await page.getByLabel('Kind').inputValue()).toBe('webhook');
    await button(page, 'Retry all that match').click();
    await sees(dialog(page), 'match 3 failed webhooks');
    expect(await accessibilityFaults(page)).toEqual([]);
    await confirm(page, 'Retry 3 webhooks');
    await sees(page, 'Bulk retry finished. 3 of 3 webhooks');
    await Promise.all(matching.map(({ id }) => stack.reaches(id, 'success', 2)));
    expect(other.receiver.requests).toHaveLength(1);
  });

  test('the history pages both ways, and asks for no count', async () => {
    const account = newAccount();
    const { url } = await startReceiver();
    await Promise.all(Array.from({ length: 51 }, () => stack.send({ url, account })));
    await until(async () => (await stack.store.history.count({ account })) === 51);
    const page = await openAsOperator('/orders');
    const methods = new Set();
    page.on('request', (request) => methods.add(request.method()));
    await go(page, `/?account=${account}`);
    await link(page, 'Older').click();
    await hasRows(page, 1);
    await link(page, 'Newer').click();
    await hasRows(page, 50);
    expect([...methods]).toEqual(['GET']);
  });

  test('markup in a payload, an answer or a name stays text, and big integers stay whole', async () => {
    const markup = '<img src=x><script>document.title="ran"</script><b>bold</b>';
    const body = `{ "n": 12345678901234567890,\n\t"x": 1.0, "html": ${JSON.stringify(markup)} }`;
    const account = newAccount();
    await failedWebhook({ body, account, eventType: markup, reference: markup }, { status: 500, body: markup });
    const page = await openAsOperator(`/?account=${account}`);
    await link(page, markup).click();
    await sees(page, 'exactly as sent');
    expect(await page.locator('pre').allTextContents()).toEqual([markup, body]);
    expect(await page.locator('main :is(img, script, b)').count()).toBe(0);
  });

  test('when the server cannot be reached, the list stays under a warning and recovers by itself', async () => {
    const { id } = await failedWebhook();
    const page = await openAsOperator(`/?search=${id}`);
    await hasRows(page, 1);
    await page.context().setOffline(true);
    await sees(page.getByRole('alert'), 'The server does not answer');
    expect(await rows(page).count()).toBe(1);
    await page.context().setOffline(false);
    await page.getByRole('alert').waitFor({ state: 'detached' });
  });
});

test('a merchant sees one account, and only the actions that its token allows', async () => {
  const account = newAccount();
  const [own, foreign, ownEndpoint, foreignEndpoint] = await Promise.all([
    failedWebhook({ account }),
    failedWebhook({ account: newAccount() }),
    stack.createEndpoint({ account, url: (await startReceiver()).url }),
    stack.createEndpoint({ url: 'https://other.example/hooks' }),
  ]);
  const page = await openAsMerchant(account);
  const actions = () => page.locator('main .actions :is(button, a), main .controls button').allTextContents();
  await hasRows(page, 1);
  await go(page, `/deliveries/${own.id}`);
  await hasStatus(page, 'Permanently failed');
  expect(await actions()).toEqual(['Retry']);
  await go(page, '/');
  await button(rows(page), 'Retry').click();
  await sees(rows(page), 'round 2');
  await link(page, 'Webhook').click();
  await hasStatus(page, 'Success');
  expect(await actions()).toEqual([]);

  const refusals = {
    [`/deliveries/${foreign.id}`]: 'No such delivery',
    [`/?search=${foreign.id}`]: 'No delivery matches',
    [`/endpoints/${foreignEndpoint.id}`]: 'No such endpoint',
    [`/?account=${foreignEndpoint.account}`]: 'This could not be loaded',
  };
  for (const [route, words] of Object.entries(refusals)) {
    await go(page, route);
    await sees(page, words);
  }

  await failedOrder({ account }, () => 400);
  await link(page, 'Orders').click();
  await sees(page, 'No sign of it');
  expect(await actions()).toEqual([]);
  await go(page, `/endpoints/${ownEndpoint.id}`);
  await hasStatus(page, 'Active');
  expect(await actions()).toEqual(['Send a test', 'See all', 'See failures']);
  await button(page, 'Send a test').click();
  await hasStatus(page, 'Success');
});

test('orders say whether they may have arrived, and warn before a retry that could place one twice', async () => {
  const [unanswered, malformed, refused] = await Promise.all([
    failedOrder({}, hangUp),
    failedOrder({}, () => ({ body: 'OK' })),
    failedOrder({}, () => 422),
  ]);
  const page = await openAsOperator('/orders');
  const row = (id) => rows(page).filter({ hasText: id });
  await sees(row(unanswered), 'May have arrived');
  await sees(row(malformed), 'May have arrived');
  await sees(row(refused), 'No sign of it');

  await button(row(unanswered), 'Retry').click();
  await sees(dialog(page), 'may already be placed');
  await confirm(page, 'Retry');
  await stack.reaches(unanswered, 'success');
  await button(row(refused), 'Cancel').click();
  await confirm(page, 'Cancel order');
  await stack.reaches(refused, 'cancelled');
  await row(refused).waitFor({ state: 'detached' });
  await go(page, `/deliveries/${unanswered}`);
  await sees(page, /^A-1$/);
});

test.each([
  ['a 504', 504],
  ['a redirect', { status: 303, headers: { location: '/thanks' } }],
  ['a 200 without an id', { body: 'thanks' }],
])('an order that got %s stays in doubt after a refusal and a cancel', async (_name, answer) => {
  const receiver = await startReceiver(inTurn(answer, 409));
  const reference = `cart-${randomUUID()}`;
  const order = { url: receiver.url, payload: {}, maxAttempts: 1, reference };
  const { id } = (await stack.api('POST', '/v1/submissions', order)).body;
  await stack.api('POST', `${DELIVERIES}/${id}/retry`);
  await stack.reaches(id, 'permanently_failed', 2);
  const page = await openAsOperator('/orders');
  const row = rows(page).filter({ hasText: id });
  await sees(row, 'May have arrived');
  await button(row, 'Retry').click();
  await sees(dialog(page), `Send order ${reference} again?`);
  await sees(dialog(page), 'neither an order id nor a refusal');
  await confirm(page, 'Not now');

  await go(page, `/deliveries/${id}`);
  await button(page, 'Cancel').click();
  await sees(dialog(page), 'may already be placed');
  await confirm(page, 'Cancel order');
  await hasStatus(page, 'Cancelled');
  await sees(page, 'may already be placed');
  expect(await page.getByText('This request may have placed the order.').count()).toBe(1);
  expect(receiver.requests).toHaveLength(2);
});

test('an order whose request is under way says so, and asks before a retry', async () => {
  const receiver = await startReceiver(inTurn(429, 'hold'));
  const policy = { timeoutMs: 120_000, terminalStatuses: [] };
  const { id } = (await stack.api('POST', '/v1/submissions?waitMs=0', { url: receiver.url, payload: {}, policy })).body;
  const held = await until(() => receiver.requests[1]);
  const page = await openAsOperator('/orders');
  const row = rows(page).filter({ hasText: id });
  await sees(row, 'Request under way');
  expect(await row.textContent()).not.toContain('No sign of it');
  await button(row, 'Retry').click();
  await sees(dialog(page), 'A request is under way');
  await confirm(page, 'Not now');

  await go(page, `/?search=${id}`);
  await sees(rows(page), /^under way$/);
  await go(page, `/deliveries/${id}`);
  await sees(page, 'Attempt 2, under way');
  expect(await accessibilityFaults(page)).toEqual([]);
  respond(held, ORDER);
  await hasStatus(page, 'Success');
  expect(await page.getByText('under way').count()).toBe(0);
});

test('says what a delivery waits for, and how long its endpoint’s line is', async () => {
  const { endpointId, release } = await busyEndpoint(stack);
  const [id] = await queueUp(stack, 2, { endpointId });
  const page = await openAsOperator(`/deliveries/${id}`);
  await sees(page, 'Attempt 1, in line');
  await sees(page, 'as many requests open as it may have');
  await go(page, `/endpoints/${endpointId}`);
  await sees(page, /In line\s*2/);
  release();
  await sees(page, 'No delivery is waiting for its turn.');
});

test('an event that nobody took is found, and replayed to an endpoint that came later', async () => {
  const account = newAccount();
  await stack.client.publish({ account, eventType: 'invoice.paid', payload: { total: 42 } });
  const page = await openAsOperator(`/events?account=${account}`);
  await sees(page, 'No endpoint');
  await link(page, 'invoice.paid').click();
  await sees(page, '{"total":42}');
  const eventAddress = page.url();
  const endpoint = await stack.createEndpoint({ account, url: (await startReceiver()).url });
  await go(page, `/endpoints/${endpoint.id}`);
  await button(page, 'Replay').click();
  await confirm(page, 'Send 1 event');
  await sees(page, 'Replay finished.');
  await page.goto(eventAddress);
  await sees(page, 'Replayed');
  expect(await accessibilityFaults(page)).toEqual([]);
});

test('an endpoint is added, edited without losing what is hidden, rotated, tested, deactivated and deleted', async () => {
  const account = newAccount();
  const receiver = await startReceiver();
  const page = await openAsOperator(`/endpoints?account=${account}`);
  const field = (label) => dialog(page).getByLabel(label, { exact: true });
  async function takeSecret() {
    const secret = await dialog(page).locator('code').textContent();
    await confirm(page, 'Done');
    await until(async () => !(await page.content()).includes(secret));
    return secret;
  }

  await button(page, 'Add endpoint').click();
  await field('Account').fill(account);
  await field('URL').fill(receiver.url.replace('//', '//user:password@'));
  await field('Retry policy').selectOption('tokencashflow');
  await field('Headers').fill('Host: shop.example');
  await button(dialog(page), 'Add endpoint').click();
  await sees(dialog(page).getByRole('alert'), 'sets itself');
  expect(await accessibilityFaults(page)).toEqual([]);
  await field('Headers').fill('X-Shop-Key: a:b');
  await confirm(page, 'Add endpoint');
  const firstSecret = await takeSecret();

  await rows(page).getByRole('link').click();
  await button(page, 'Edit').click();
  await field('Retry policy').getByText('opentiendas').waitFor({ state: 'attached' });
  await field('Events').selectOption('chosen');
  await field('Event types').fill('invoice.paid, refund.made');
  await confirm(page, 'Save');
  await sees(page, 'invoice.paid, refund.made');
  const [endpoint] = (await stack.api('GET', `${ENDPOINTS}?account=${account}`)).body.data;
  expect(endpoint).toMatchObject({ policy: 'tokencashflow', eventTypes: ['invoice.paid', 'refund.made'] });

  await button(page, 'Rotate secret').click();
  await field('Stop using the old secret').selectOption('0');
  await confirm(page, 'Rotate secret');
  const secret = await takeSecret();
  expect(secret).not.toBe(firstSecret);

  await button(page, 'Send a test').click();
  await hasStatus(page, 'Success');
  const [{ id, headers, body }] = receiver.requests;
  expect(headers).toMatchObject({
    'x-shop-key': 'a:b',
    authorization: `Basic ${btoa('user:password')}`,
    'webhook-signature': standardSignature(secret, id, headers['webhook-timestamp'], body),
  });

  await page.goBack();
  await sees(page, '100%');
  await button(page, 'Deactivate').click();
  await confirm(page, 'Deactivate');
  await hasStatus(page, 'Inactive');
  await button(page, 'Delete').click();
  await confirm(page, 'Delete');
  await page.waitForURL(/endpoints$/);
  expect((await stack.api('GET', `${ENDPOINTS}/${endpoint.id}`)).status).toBe(404);
});

test('every page passes axe in light and dark, and fits a phone', async () => {
  const account = newAccount();
  const { url } = await startReceiver(() => ({ status: 500, body: 'Out of order' }));
  const endpoint = await stack.createEndpoint({ account, url: `${url}/${'long'.repeat(40)}`, policy: PATIENT });
  const id = await stack.send({ endpointId: endpoint.id });
  await Promise.all([stack.reaches(id, 'failed'), failedWebhook({ account }), failedOrder({ account }, hangUp)]);
  const pages = {
    [`/?account=${account}`]: '1 of 3',
    [`/deliveries/${id}`]: 'Out of order',
    '/orders': 'May have arrived',
    [`/endpoints/${endpoint.id}`]: 'Show as a table',
    [`/endpoints?account=${account}`]: '1 attempt',
    '/?search=nothing': 'No delivery matches',
    '/events': 'Everything that was published',
    '/event-types': 'The catalogue is empty',
    '/jobs': 'They go on when you leave',
    '/audit': 'Created an endpoint',
    '/keys': 'No named keys',
    '/nowhere': 'No such page',
  };
  const page = await openAsOperator();
  for (const [route, words] of Object.entries(pages)) {
    await page.setViewportSize({ width: 1280, height: 800 });
    await go(page, route);
    await sees(page, words);
    expect(await accessibilityFaults(page), route).toEqual([]);
    await page.setViewportSize({ width: 360, height: 740 });
    expect(await page.evaluate('document.documentElement.scrollWidth'), route).toBeLessThanOrEqual(360);
  }
});
