import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { BUILT_IN_POLICIES } from '../src/core/policies';
import { createCatalog, resolvePolicy } from '../src/core/policy-catalog';
import { policySchema } from '../src/core/policy-schema';
import { baseWaitMs, baseWaitsMs, nextWaitMs, parseRetryAfter } from '../src/core/schedule';

const H = 3600;
const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);
const waitsOf = (name, attempts = BUILT_IN_POLICIES[name].maxAttempts) =>
  baseWaitsMs(BUILT_IN_POLICIES[name].backoff, attempts).map((ms) => ms / 1000);

describe('the published schedules', () => {
  test.each([
    ['simpler-submit', 4, 0, [1, 2, 3], 0, 30],
    ['simpler-webhook', 7, 0, [1, 16, 81, 256, 625, 1296], 0.1, 120],
    ['opentiendas', 5, 10, [120, 600, H, 10 * H], 0, 5],
    ['tokencashflow', 10, 0, [30, 60, 300, 600, 1800, H, 2 * H, 4 * H, 8 * H], 0, 10],
    ['standard', 10, 0, [5, 300, 1800, 2 * H, 5 * H, 10 * H, 14 * H, 20 * H, 24 * H], 0.1, 15],
  ])('%s', (name, maxAttempts, first, waits, jitter, limit) => {
    expect(waitsOf(name)).toEqual(waits);
    expect(policySchema.parse(BUILT_IN_POLICIES[name])).toMatchObject({
      maxAttempts,
      jitter,
      initialDelayMs: first * 1000,
      timeoutMs: limit * 1000,
      dialTimeoutMs: 10_000,
      tlsTimeoutMs: 10_000,
      honorRetryAfter: name === 'standard',
      holdFailedMs: 7 * 24 * H * 1000,
    });
  });

  test.each([
    ['simpler-submit', 6, 126],
    ['simpler-webhook', 2275, 3115],
    ['opentiendas', 40_330, 40_355],
    ['tokencashflow', 56_790, 56_890],
  ])('%s waits %d s, and takes %d s with every attempt running to its limit', (name, waiting, atMost) => {
    const { initialDelayMs, maxAttempts, timeoutMs } = BUILT_IN_POLICIES[name];
    const total = sum(waitsOf(name)) + initialDelayMs / 1000;
    expect([total, total + (maxAttempts * timeoutMs) / 1000]).toEqual([waiting, atMost]);
  });

  test('simpler-webhook takes 3,342.5 s at the most jitter', () => {
    const waits = [1, 2, 3, 4, 5, 6].map((number) => nextWaitMs(BUILT_IN_POLICIES['simpler-webhook'], number, 1));
    expect(sum(waits) / 1000 + 7 * 120).toBe(3342.5);
  });

  test('with more attempts, tokencashflow waits 24 h, a table repeats its last wait, and a formula stops at 24 h', () => {
    expect(waitsOf('tokencashflow', 12).slice(-3)).toEqual([8 * H, 24 * H, 24 * H]);
    expect(waitsOf('opentiendas', 7).slice(-3)).toEqual([10 * H, 10 * H, 10 * H]);
    expect(waitsOf('simpler-webhook', 20).slice(-3)).toEqual([17 ** 4, 24 * H, 24 * H]);
    expect(waitsOf('simpler-submit', 100).at(-1)).toBe(3);
  });

  test('jitter stays within its fraction of the wait, and reaches both ends', () => {
    const cases = fc.tuple(
      fc.constantFrom(...Object.values(BUILT_IN_POLICIES)),
      fc.integer({ min: 1, max: 99 }),
      fc.double({ min: 0, max: 1, noNaN: true }),
    );
    const isBounded = fc.property(cases, ([policy, number, random]) => {
      const base = baseWaitMs(policy.backoff, number);
      expect(Math.abs(nextWaitMs(policy, number, random) - base)).toBeLessThanOrEqual(base * policy.jitter + 0.5);
    });
    fc.assert(isBounded, { seed: 1, numRuns: 2000 });
    expect([0, 1].map((random) => nextWaitMs(BUILT_IN_POLICIES.standard, 1, random))).toEqual([4500, 5500]);
  });
});

describe('Retry-After', () => {
  const now = Date.parse('2030-01-01T00:00:00Z');
  test.each([
    ['120', 120_000],
    ['Tue, 01 Jan 2030 00:10:00 GMT', 600_000],
    ['1', 5000],
    ['Mon, 31 Dec 2029 00:00:00 GMT', 5000],
    ['9'.repeat(400), 24 * H * 1000],
    ['-5', 5000],
    ['soon', 5000],
    [undefined, 5000],
  ])('%s makes the first wait of standard %d ms, and leaves other policies alone', (header, waitMs) => {
    expect(nextWaitMs(BUILT_IN_POLICIES.standard, 1, 0.5, parseRetryAfter(header, now))).toBe(waitMs);
    expect(nextWaitMs(BUILT_IN_POLICIES.tokencashflow, 1, 0.5, parseRetryAfter(header, now))).toBe(30_000);
  });
});

describe('custom policies', () => {
  const catalog = createCatalog({
    mine: { extends: 'opentiendas', maxAttempts: 2 },
    nested: { extends: 'mine', signature: null },
  });

  test('take missing fields from the policy that they extend', () => {
    expect(resolvePolicy(catalog, 'webhook', 'nested').policy).toEqual({
      ...BUILT_IN_POLICIES.opentiendas,
      maxAttempts: 2,
      signature: null,
    });
    expect(resolvePolicy(catalog, 'webhook', { timeoutMs: 5, jitter: undefined })).toEqual({
      name: 'custom',
      policy: { ...BUILT_IN_POLICIES.standard, timeoutMs: 5 },
    });
    expect(resolvePolicy(catalog, 'submission', { timeoutMs: 5 }).policy).toEqual({
      ...BUILT_IN_POLICIES['simpler-submit'],
      timeoutMs: 5,
    });
  });

  test('are refused with the field at fault', () => {
    expect(() => createCatalog({ standard: {} })).toThrow('policies.standard: is built in');
    expect(() => createCatalog({ mine: { jitter: 3 } })).toThrow('policies.mine.jitter');
    expect(() => createCatalog({ mine: { extends: 'other' } })).toThrow('policies.mine.extends');
    expect(() => resolvePolicy(catalog, 'submission', 'tokencashflow')).toThrow(
      'policy: a submission needs exponential backoff',
    );
  });
});
