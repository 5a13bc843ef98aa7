import { setTimeout } from 'node:timers/promises';
import type { FastifyInstance } from 'fastify';
import { RateLimiterMemory, type RateLimiterRes } from 'rate-limiter-flexible';
import { PostriderError } from '../core/errors';
import { SECOND } from '../core/time';

/** What an account's tokens may ask of one process between them, in each window. */
const ALLOWANCES = { reads: 100, changes: 25, tests: 5 };
const WINDOW_SECONDS = 5;
/** A longer page counts as several. */
const ROWS_IN_A_READ = 50;
const MAX_ROWS = 250;
/** A refusal is held back, since a script that ignores Retry-After would otherwise spin, and that too costs CPU. */
const HOLD_MS = SECOND;
const MAX_HELD = 200;

declare module 'fastify' {
  interface FastifyContextConfig {
    /** Which allowance a token's call draws on. Default: by its method. */
    allowance?: keyof typeof ALLOWANCES;
  }
}

export function limitTokens(app: FastifyInstance): void {
  const limiterOf = (points: number) => new RateLimiterMemory({ points, duration: WINDOW_SECONDS });
  const limiters = {
    reads: limiterOf(ALLOWANCES.reads),
    changes: limiterOf(ALLOWANCES.changes),
    tests: limiterOf(ALLOWANCES.tests),
  };
  let held = 0;
  app.addHook('onRequest', async ({ account, method, routeOptions, query }) => {
    if (account === undefined) return;
    const { allowance = method === 'GET' || method === 'HEAD' ? 'reads' : 'changes' } = routeOptions.config;
    const rows = Math.min(Number((query as { limit?: string }).limit) || 0, MAX_ROWS);
    const points = Math.max(1, Math.ceil(rows / ROWS_IN_A_READ));
    const { consumedPoints, msBeforeNext } = await limiters[allowance]
      .consume(account, points)
      .catch(async ({ msBeforeNext }: RateLimiterRes) => {
        if (held < MAX_HELD) {
          held++;
          await setTimeout(HOLD_MS);
          held--;
        }
        const message = `An account may make ${ALLOWANCES[allowance]} ${allowance} in ${WINDOW_SECONDS} s. Nothing was done; wait a moment, and repeat.`;
        throw new PostriderError('rate_limited', message, { retryAfterMs: msBeforeNext });
      });
    // A quarter may come at once. The rest is spread over the window's first half, and not served as one long burst.
    const dueMs = (consumedPoints / ALLOWANCES[allowance] - 0.25) * WINDOW_SECONDS * SECOND * (2 / 3);
    const earlyMs = dueMs - (WINDOW_SECONDS * SECOND - msBeforeNext);
    if (earlyMs > 0) await setTimeout(earlyMs);
  });
}
