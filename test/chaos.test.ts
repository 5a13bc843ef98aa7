import { expect, test } from 'vitest';
import { runChaos } from '../bench/chaos/run';

test('nothing is lost, stuck, out of order or posted after its end while every part is killed', {
  timeout: 600_000,
}, async () => {
  const report = await runChaos({ seed: 1, singles: 200, batched: 2000, crashesEach: 1, freezesEach: 0 });
  expect(report.faults).toEqual({
    lost: [],
    stuck: [],
    outOfOrder: [],
    postedAfterEnd: [],
    overMaxAttempts: [],
    logDisagrees: [],
  });
  expect(report).toMatchObject({ accepted: 2200, crashes: 4 });
  expect(report.requests).toBeGreaterThan(2200);
});
