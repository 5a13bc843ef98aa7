import { availableParallelism, cpus, totalmem } from 'node:os';
import { formatDuration } from '../src/core/time';
import { burstShapes, bursts, credentials, largeBursts } from './suites/bursts';
import { compare } from './suites/compare';
import { cost } from './suites/cost';
import { largeLog } from './suites/large-log';
import { limits } from './suites/limits';
import { lines, timeouts, waiting } from './suites/lines';
import { memory, overload, silent, soak, token } from './suites/overload';
import { parked } from './suites/parked';
import { recovery } from './suites/recovery';
import { shapes } from './suites/shapes';
import { sizing } from './suites/sizing';
import { startup } from './suites/startup';
import { requestsReceived } from './support/rig';
import { runMain } from './support/run-main';

const SUITES: Record<string, () => Promise<void>> = {
  compare,
  shapes,
  bursts,
  'large-bursts': largeBursts,
  'burst-shapes': burstShapes,
  credentials,
  waiting,
  timeouts,
  lines,
  overload,
  silent,
  token,
  memory,
  soak,
  limits,
  parked,
  recovery,
  'large-log': largeLog,
  startup,
  sizing,
  cost,
};

async function main(asked: string[]): Promise<void> {
  const names = asked.includes('all') ? Object.keys(SUITES) : asked.length > 0 ? asked : ['compare'];
  const unknown = names.find((name) => !Object.hasOwn(SUITES, name));
  if (unknown) throw new Error(`There is no suite ${unknown}. Name some of ${Object.keys(SUITES).join(', ')}, or all.`);
  console.log(
    `${availableParallelism()} cores of ${cpus()[0]?.model}, ${Math.round(totalmem() / 2 ** 30)} GiB, Node ${process.version}`,
  );
  for (const name of names) {
    console.log(`\n== ${name}`);
    const startedAt = Date.now();
    const elapsed = () => formatDuration(Date.now() - startedAt);
    const progress = setInterval(
      () =>
        console.error(
          `   ${name}, suite ${names.indexOf(name) + 1} of ${names.length}: ${elapsed()}, ${requestsReceived()} requests received`,
        ),
      30_000,
    );
    await SUITES[name]?.();
    clearInterval(progress);
    console.log(`\n${name} took ${elapsed()}.`);
  }
}

runMain(() => main(process.argv.slice(2)));
