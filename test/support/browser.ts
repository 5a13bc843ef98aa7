import axe from 'axe-core';
import type { Browser, Page } from 'playwright-core';
import { afterAll, beforeAll, expect, onTestFinished } from 'vitest';
import { INSTALL_TIMEOUT_MS, launchChromium } from './chromium';

/** Only ends a test that has failed. */
const WAIT_TIMEOUT_MS = 60_000;

/**
 * One browser for a file. The function that it returns opens a tab for one test, which fails if the page
 * throws, breaks its content security policy, or asks another origin for anything.
 */
export function useBrowser() {
  let browser: Browser | undefined;
  beforeAll(async () => {
    browser = await launchChromium();
  }, INSTALL_TIMEOUT_MS);
  afterAll(() => browser?.close());

  return async (url: string, otherOrigin?: string) => {
    const context = await (browser as Browser).newContext({ locale: 'en-US', timezoneId: 'UTC' });
    context.setDefaultTimeout(WAIT_TIMEOUT_MS);
    const faults: string[] = [];
    const requested: string[] = [];
    context.on('request', (request) => requested.push(request.url()));
    context.on('weberror', (error) => faults.push(error.error().message));
    await context.exposeFunction('reportFault', (fault: string) => faults.push(fault));
    await context.addInitScript(
      `addEventListener('securitypolicyviolation', (event) => reportFault('Violated ' + event.violatedDirective))`,
    );
    onTestFinished(async () => {
      await context.close();
      expect(faults).toEqual([]);
      expect(requested.filter((each) => ![new URL(url).origin, otherOrigin].includes(new URL(each).origin))).toEqual(
        [],
      );
    });
    const page = await context.newPage();
    await page.goto(url);
    return { page, requested };
  };
}

/** Whatever axe finds on the page as it is now, in light and in dark. */
export async function accessibilityFaults(page: Page) {
  if (!(await page.evaluate('"axe" in window'))) await page.evaluate(axe.source);
  const faults: string[] = [];
  // Only colours differ in the dark. Axe would fetch the stylesheets, which the security policy forbids.
  const runs = {
    light: { preload: false },
    dark: { preload: false, runOnly: ['color-contrast', 'link-in-text-block'] },
  };
  for (const colorScheme of ['light', 'dark'] as const) {
    await page.emulateMedia({ colorScheme });
    const violations: axe.Result[] = await page.evaluate(
      `axe.run(${JSON.stringify(runs[colorScheme])}).then((results) => results.violations)`,
    );
    faults.push(...violations.flatMap(({ id, nodes }) => nodes.map(({ html }) => `${colorScheme}: ${id}: ${html}`)));
  }
  return faults;
}
