import { parseArgs } from 'node:util';
import { printTable } from '../support/report';
import { runMain } from '../support/run-main';
import { FAULTS } from './audit';
import { runChaos } from './run';

runMain(async () => {
  const { values } = parseArgs({
    options: { seeds: { type: 'string', default: '1' }, count: { type: 'string', default: '5000' } },
  });
  const [seeds, count] = [values.seeds.split(',').map(Number), Number(values.count)];
  if (![...seeds, count].every(Number.isInteger) || count < 100)
    throw new Error('Usage: npm run chaos -- --seeds 1,2,3 --count 5000');

  for (const seed of seeds) {
    const { faults, ...report } = await runChaos({ seed, count, crashesEach: 2 });
    printTable(`Seed ${seed}`, [
      ['accepted', 'crashes', 'signals', 'requests', 'duplicates', '% of accepted', 'slowest resume, s', ...FAULTS],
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
