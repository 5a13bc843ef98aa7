import { API_KEY } from './rest';
import { until } from './until';

export const button = (scope, name) => scope.getByRole('button', { name, exact: true });
export const link = (scope, name) => scope.getByRole('link', { name, exact: true });
export const sees = (scope, text) => scope.getByText(text).first().waitFor();
export const rows = (page) => page.locator('.list tbody tr');
export const hasRows = (page, count) => until(async () => (await rows(page).count()) === count);
export const hasStatus = (page, label) => page.locator('.page-header').getByText(label, { exact: true }).waitFor();
export const dialog = (page) => page.getByRole('dialog');
export const field = (page, label) => dialog(page).getByLabel(label, { exact: true });

export async function confirm(page, label) {
  await button(dialog(page), label).click();
  await button(dialog(page), label).waitFor({ state: 'detached' });
}

/** Ways into a stack's portal, which is at `baseOf()`. */
export function portalOf(stack, openTab, baseOf = () => stack.url) {
  const go = (page, route) => page.goto(`${baseOf()}/#${route}`);
  async function open(key, route) {
    const { page } = await openTab(`${baseOf()}/#token=${key}`);
    await sees(page, 'Delivery history');
    await go(page, route);
    return page;
  }
  const tokenOf = async (account, access) =>
    (await stack.api('POST', `/v1/accounts/${account}/tokens`, { access })).body.token;
  return {
    go,
    open,
    openAsOperator: (route = '/') => open(API_KEY, route),
    openAsMerchant: async (account, access = 'retry', route = '/') => open(await tokenOf(account, access), route),
  };
}
