import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { expect } from 'vitest';
import { devDependencies } from '../../package.json';
import { ROOT, startProcess } from './processes';
import { scratchDirectory } from './scratch';

// Left to choose, npm takes the newest, with which Temporal's own declarations do not compile.
const NODE_TYPES = `@types/node@${devDependencies['@types/node']}`;

async function runIn(cwd: string, program: string, args: string[], options = {}) {
  const { code, stdout, stderr } = await startProcess(program, args, { cwd, ...options }).exited;
  expect(code, stdout + stderr).toBe(0);
  return stdout;
}

let packing: Promise<string> | undefined;

/** From a copy without `prepare`, which would rebuild dist/ under the other tests. */
export function pack() {
  packing ??= (async () => {
    const copy = scratchDirectory();
    cpSync(ROOT, copy, { recursive: true, filter: (path) => !/^(node_modules|\.git)$/.test(relative(ROOT, path)) });
    await runIn(copy, 'npm', ['pkg', 'delete', 'scripts.prepare']);
    return join(copy, (await runIn(copy, 'npm', ['pack', '--silent'])).trim());
  })();
  return packing;
}

/** An empty project of a user's, outside this checkout. */
export function newProject() {
  const path = scratchDirectory();
  const run = (program: string, args: string[], options = {}) => runIn(path, program, args, options);
  const install = (...args: string[]) => run('npm', ['install', '--prefer-offline', '--no-audit', NODE_TYPES, ...args]);
  function write(name: string, text: string) {
    writeFileSync(join(path, name), text);
    return name;
  }
  write('package.json', '{ "private": true }');
  return {
    path,
    run,
    write,
    install,
    /** Takes the compiled better-sqlite3 from this checkout, since compiling it again can take a minute. */
    async installTarball(...others: string[]) {
      const sqlite = join('node_modules', 'better-sqlite3');
      const { version } = JSON.parse(readFileSync(join(ROOT, sqlite, 'package.json'), 'utf8'));
      await install('--ignore-scripts', await pack(), `better-sqlite3@${version}`, ...others);
      const addon = join(sqlite, 'build', 'Release', 'better_sqlite3.node');
      cpSync(join(ROOT, addon), join(path, addon));
    },
  };
}
