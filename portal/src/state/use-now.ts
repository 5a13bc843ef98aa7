import { SECOND } from '../../../src/core/time';
import { Store, useStore } from './store';

const clock = new Store(0);
setInterval(() => clock.set(Date.now()), SECOND);

/** The time, with a render every second. One clock keeps all countdowns in step. */
export function useNow(): number {
  useStore(clock);
  return Date.now();
}
