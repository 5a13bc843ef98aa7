import { setTimeout } from 'node:timers/promises';

/** Polls until `check` returns something truthy, and returns that. The limit only ends a test that has failed. */
export async function until<T>(check: () => T | Promise<T>, timeoutMs = 60_000) {
  const stack = new Error(`Still not so after ${timeoutMs} ms: ${check}`);
  const deadline = Date.now() + timeoutMs;
  for (let pauseMs = 10; Date.now() < deadline; pauseMs = Math.min(pauseMs * 1.3, 200)) {
    const value = await check();
    if (value) return value;
    await setTimeout(pauseMs);
  }
  throw stack;
}
