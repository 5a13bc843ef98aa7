import { FRESH_LOOK_MS } from '../../src/core/attempt-protocol';
import type { DeliveryState } from '../../src/core/delivery';
import type { ActivityDeps } from '../deps';

/**
 * Returns the test of whether one of these, as read at `lookedAt`, may still be sent. After a long wait, or a stall of
 * this process, it may have been erased, or sent by another worker and followed by the next of its key. One new look
 * serves them all.
 */
export function stillDueAmong(
  { store }: ActivityDeps,
  states: DeliveryState[],
  lookedAt: number,
): (id: string) => Promise<boolean> {
  const left = new Map(states.map((state) => [state.id, state]));
  let look = { at: lookedAt, overtaken: Promise.resolve(new Set<string>()) };
  async function findOvertaken(asked: DeliveryState[]): Promise<Set<string>> {
    const overtaken = await store.erasures.among(asked);
    const revisions = await store.log.revisions(asked.map(({ id }) => id));
    for (const { id, revision } of asked) if (revisions.get(id) !== revision) overtaken.add(id);
    return overtaken;
  }
  return async (id) => {
    if (Date.now() - look.at > FRESH_LOOK_MS) look = { at: Date.now(), overtaken: findOvertaken([...left.values()]) };
    left.delete(id);
    return !(await look.overtaken).has(id);
  };
}
