import { expect, test } from 'vitest';
import { runChaos } from '../bench/chaos/run';

test('nothing is lost, stuck, out of order or posted after its end while every part is killed', {
  timeout: 400_000,
}, async () => {
  const report = await runChaos({ seed: 1, count: 300, crashesEach: 1 });
  expect(report.faults).toEqual({
    lost: [],
    stuck: [],
    outOfOrder: [],
    postedAfterEnd: [],
    overMaxAttempts: [],
    logDisagrees: [],
  });
  expect(report).toMatchObject({ accepted: 300, crashes: 4 });
  expect(report.requests).toBeGreaterThan(300);
});
