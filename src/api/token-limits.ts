import { setTimeout } from 'node:timers/promises';
import type { FastifyInstance } from 'fastify';
import { RateLimiterMemory, type RateLimiterRes } from 'rate-limiter-flexible';
import { PostriderError } from '../core/errors';
import { SECOND } from '../core/time';

/** What an account's tokens may ask of one process between them, in each window. */
const ALLOWANCES = { reads: 100, changes: 25, tests: 5 };
const WINDOW_SECONDS = 5;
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
  app.addHook('onRequest', async ({ account, method, routeOptions }) => {
    if (account === undefined) return;
    const { allowance = method === 'GET' || method === 'HEAD' ? 'reads' : 'changes' } = routeOptions.config;
    await limiters[allowance].consume(account).catch(async ({ msBeforeNext }: RateLimiterRes) => {
      if (held < MAX_HELD) {
        held++;
        await setTimeout(HOLD_MS);
        held--;
      }
      const message = `An account may make ${ALLOWANCES[allowance]} ${allowance} in ${WINDOW_SECONDS} s. Nothing was done; wait a moment, and repeat.`;
      throw new PostriderError('rate_limited', message, { retryAfterMs: msBeforeNext });
    });
  });
}
