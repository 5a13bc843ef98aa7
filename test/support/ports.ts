import { randomInt } from 'node:crypto';
import { assertPortFree } from '../../src/dev/ports';

const taken = new Set<number>();

/** From below the range that the system hands out, so that no connection takes it before its server has started. */
export async function freePort(): Promise<number> {
  const port = randomInt(10_000, 32_000);
  if (taken.has(port)) return freePort();
  taken.add(port);
  return assertPortFree(port, '').then(() => port, freePort);
}
