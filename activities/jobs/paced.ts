import { setTimeout } from 'node:timers/promises';
import { groupBy } from '../../src/core/group-by';
import type { JobPace } from '../../src/core/job';
import { SECOND } from '../../src/core/time';
import { forEachOf } from '../heartbeat';
import { BUSY, load } from '../load';

/** Works on a job's items `gapMs` apart. Those of one sequence go one after the other, and so keep their order. */
export async function forEachPaced<T>(
  items: T[],
  sequenceOf: (item: T) => string,
  { gapMs, yields }: JobPace,
  work: (item: T) => Promise<void>,
): Promise<void> {
  let turn = Promise.resolve();
  const pause = async () => {
    await setTimeout(gapMs);
    if (yields && load() > BUSY) await setTimeout(SECOND);
  };
  await forEachOf([...groupBy(items, sequenceOf).values()], async (sequence) => {
    for (const item of sequence) {
      const mine = turn;
      turn = mine.then(pause);
      await mine;
      await work(item);
    }
  });
}
