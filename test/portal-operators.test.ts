import { randomUUID } from 'node:crypto';
import { expect, test } from 'vitest';
import { accessibilityFaults, useBrowser } from './support/browser';
import { button, confirm, dialog, field, hasRows, hasStatus, link, portalOf, sees } from './support/portal';
import { startReceiver } from './support/receiver';
import { DELIVERIES, ENDPOINTS } from './support/rest';
import { useStack } from './support/stack';

const stack = useStack();
const { go, open, openAsOperator } = portalOf(stack, useBrowser());

async function failedDelivery() {
  const receiver = await startReceiver(() => 500);
  const { id: endpointId, account } = await stack.createEndpoint({ url: receiver.url, maxAttempts: 1 });
  const { id } = await stack.client.result(await stack.send({ endpointId }));
  return { receiver, endpointId, account, id };
}

test('an admin makes a key, finds what it did in the audit trail and on the delivery, and deletes it', async () => {
  const { id } = await failedDelivery();
  const page = await openAsOperator('/keys');
  await button(page, 'Make a key').click();
  await field(page, 'Name').fill('<b>support</b>');
  await field(page, 'Role').selectOption('sender');
  await confirm(page, 'Make it');
  const key = await dialog(page).locator('code').innerText();
  await confirm(page, 'Done');
  await hasRows(page, 1);
  expect(await accessibilityFaults(page)).toEqual([]);

  const support = await open(key, `/deliveries/${id}`);
  await button(support, 'Retry').click();
  await sees(support, 'Retried by the key <b>support</b>#');
  await stack.temporal.workflow.getHandle(id).signal('cancel');
  await sees(support, 'Cancelled by a signal through Temporal');
  await go(page, `/audit?target=${id}`);
  await hasRows(page, 2);
  expect(await accessibilityFaults(page)).toEqual([]);

  await link(page, 'Keys').click();
  await button(page, 'Delete').click();
  await confirm(page, 'Delete');
  await sees(support, 'The key is wrong');
});

test.each([
  ['viewer', []],
  ['sender', ['Cancel', 'Retry', 'Replay', 'Send a test', 'Retry all that match']],
])('a %s is shown only what the role may do', async (role, expected) => {
  const { id, endpointId } = await failedDelivery();
  const { key } = (await stack.api('POST', '/v1/keys', { name: role, role })).body;
  const page = await open(key, '/');
  const pages = {
    [`/deliveries/${id}`]: 'Attempt 1 failed',
    [`/endpoints/${endpointId}`]: 'Retry policy',
    '/': 'Delivery history',
    '/endpoints': 'Where events are sent',
    '/jobs': 'They go on',
    '/keys': 'No such page',
  };
  const shown = [];
  for (const [route, text] of Object.entries(pages)) {
    await go(page, route);
    await sees(page, text);
    shown.push(...(await page.locator('.page-header').getByRole('button').allInnerTexts()));
  }
  expect(shown.filter((label) => !label.startsWith('Copy'))).toEqual(expected);
  const sections = await page.getByRole('navigation', { name: 'Sections' }).getByRole('link').allInnerTexts();
  expect(sections).toEqual(['History', 'Orders', 'Events', 'Endpoints', 'Event types', 'Jobs']);
});

test('after Activate, Recover sends what the endpoint missed, and tells a second person who is too late', async () => {
  const { id, endpointId, receiver } = await failedDelivery();
  await stack.api('PATCH', `${ENDPOINTS}/${endpointId}`, { active: false });
  receiver.behaviour = () => 200;
  const page = await openAsOperator(`/endpoints/${endpointId}`);
  await button(page, 'Activate').click();
  await hasStatus(page, 'Active');
  const stale = await openAsOperator(`/endpoints/${endpointId}`);
  await sees(stale, 'It has missed 1 webhook');
  await stale.route(`**${ENDPOINTS}/${endpointId}`, () => {});
  await button(page, 'Recover').click();
  await sees(page, 'Bulk retry finished');
  await button(stale, 'Recover').click();
  await sees(stale, 'recovered them already');
  expect((await stack.reaches(id, 'success')).round).toBe(2);
});

test('an erasure is counted and confirmed first, and then shows its progress', async () => {
  const account = `<i>${randomUUID()}`;
  const id = await stack.send({ account, url: (await startReceiver()).url });
  await stack.client.result(id);
  const page = await openAsOperator('/jobs');
  await button(page, 'Erase data').click();
  await field(page, 'Account').fill(account);
  await confirm(page, 'Count');
  await sees(dialog(page), 'endpoints and tokens go too');
  expect(await accessibilityFaults(page)).toEqual([]);
  await confirm(page, 'Erase');
  await sees(page, 'Erasure finished. 1 of 1');
  expect((await stack.api('GET', `${DELIVERIES}/${id}`)).status).toBe(404);
});
