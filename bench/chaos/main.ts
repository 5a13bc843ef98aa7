import { parseArgs } from 'node:util';
import { formatDuration } from '../../src/core/time';
import { printTable } from '../support/report';
import { runMain } from '../support/run-main';
import { FAULTS } from './audit';
import { runChaos } from './run';

runMain(async () => {
  const defaults = { seeds: '1', singles: '3000', batched: '0', crashes: '2', freezes: '1' };
  const options = Object.fromEntries(
    Object.entries(defaults).map(([name, value]) => [name, { type: 'string', default: value } as const]),
  );
  const { values } = parseArgs({ options });
  const seeds = String(values.seeds).split(',').map(Number);
  const plan = {
    singles: Number(values.singles),
    batched: Number(values.batched),
    crashesEach: Number(values.crashes),
    freezesEach: Number(values.freezes),
  };
  if (![...seeds, ...Object.values(plan)].every(Number.isInteger) || plan.singles < 100)
    throw new Error('Usage: npm run chaos -- --seeds 1,2,3 --singles 3000 --batched 0 --crashes 2 --freezes 1');

  for (const seed of seeds) {
    const startedAt = Date.now();
    let shown = 0;
    const { faults, ...report } = await runChaos({
      ...plan,
      seed,
      onProgress: (line) => console.error(`${formatDuration(Date.now() - startedAt)}: ${line}`),
      onFault: (fault, evidence) => shown++ < 10 && console.error(fault, JSON.stringify(evidence)),
    });
    printTable(`Seed ${seed}`, [
      ['accepted', 'faults', 'signals', 'requests', 'duplicates', '% of accepted', 'slowest resume, s', ...FAULTS],
      [
        ...[report.accepted, report.crashes, report.signals, report.requests, report.duplicates],
        ...[(100 * report.duplicates) / report.accepted, report.slowestResumeMs / 1000],
        ...FAULTS.map((fault) => faults[fault].length),
      ],
    ]);
    for (const fault of FAULTS.filter((name) => faults[name].length > 0)) {
      console.error(`${fault}: ${faults[fault].slice(0, 10).join(' ')}`);
      process.exitCode = 1;
    }
  }
});
