import { signal } from '@preact/signals';
import { SECOND } from '../../../src/core/time';

const clock = signal(0);
setInterval(() => clock.value++, SECOND);

/** The time, with a render every second. One clock keeps all countdowns in step. */
export function useNow(): number {
  void clock.value;
  return Date.now();
}
