import { describe, expect, test } from 'vitest';
import { accessibilityFaults, useBrowser } from './support/browser';
import { startReceiver } from './support/receiver';
import { API_KEY, ENDPOINTS } from './support/rest';
import { useStack } from './support/stack';

const stack = useStack();
const openTab = useBrowser();
const LOGIN = `Basic ${btoa('shop:hunter2')}`;

async function endpointWithLogin() {
  const receiver = await startReceiver();
  const { id, account } = await stack.createEndpoint({ url: receiver.url.replace('//', '//shop:hunter2@') });
  return {
    id,
    url: receiver.url,
    change: (method: string, body: object) => stack.api(method, `${ENDPOINTS}/${id}`, { account, ...body }),
    /** The `Authorization` header of the next delivery. */
    async sent(to = receiver) {
      await stack.reaches(await stack.send({ endpointId: id }), 'success');
      return to.requests.at(-1).headers.authorization;
    },
  };
}

describe.each(['PATCH', 'PUT'])("a URL's user and password, under a %s,", (method) => {
  test('stay while the origin does, and can be replaced or removed', async () => {
    const { url, change, sent } = await endpointWithLogin();
    const moved = await change(method, { url: `${url}/v2?a=1` });
    expect(await sent()).toBe(LOGIN);
    expect(moved.body).toMatchObject({ url: `${url}/v2?a=1`, hasBasicAuth: true });

    const another = url.replace('//', '//new:login@');
    expect((await change(method, { url: another, basicAuth: null })).body.detail).toMatch(/^basicAuth: /);
    await change(method, { url: another });
    expect(await sent()).toBe(`Basic ${btoa('new:login')}`);
    expect((await change(method, { url, basicAuth: null })).body.hasBasicAuth).toBe(false);
    expect(await sent()).toBeUndefined();
  });

  test('never go to another origin', async () => {
    const [{ change, sent }, other] = [await endpointWithLogin(), await startReceiver()];
    expect((await change(method, { url: other.url })).body.hasBasicAuth).toBe(false);
    expect(await sent(other)).toBeUndefined();
  });
});

test('the CLI shows that there is a password, and removes it', async () => {
  const { id, url, sent } = await endpointWithLogin();
  expect((await stack.cli(['endpoints', 'update', id, '--url', `${url}/v2`])).stdout).toMatch(/basic auth +stored/);
  expect((await stack.cli(['endpoints', 'update', id, '--remove-basic-auth'])).stdout).toMatch(/basic auth +none/);
  expect(await sent()).toBeUndefined();
});

test("the portal's form keeps the password, says when it cannot, and removes it", async () => {
  const { id, url, sent } = await endpointWithLogin();
  const { page } = await openTab(`${stack.url}/#token=${API_KEY}`);
  await page.getByText('Delivery history').first().waitFor();
  await page.goto(`${stack.url}/#/endpoints/${id}`);
  const button = (name: string) => page.getByRole('button', { name, exact: true });
  const address = page.getByLabel('URL', { exact: true });
  const removal = page.getByLabel('Remove the stored user and password');
  const fact = page.locator('dt', { hasText: 'User and password' });
  await fact.waitFor();

  await button('Edit').click();
  await address.fill('https://elsewhere.example/');
  await page.getByText('will be removed').waitFor();
  await address.fill(`${url}/v2`);
  await removal.waitFor();
  expect(await accessibilityFaults(page)).toEqual([]);
  await button('Save').click();
  await page.getByText(`${url}/v2`).first().waitFor();
  expect(await sent()).toBe(LOGIN);

  await button('Edit').click();
  await removal.check();
  await button('Save').click();
  await fact.waitFor({ state: 'detached' });
  expect(await sent()).toBeUndefined();
});
