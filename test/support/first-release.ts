import { execFileSync } from 'node:child_process';
import { cpSync, existsSync, mkdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { cacheDirectory } from '../../src/dev/data-folder';
import { ROOT } from './processes';

const COMMIT = '4bd5504';

/** The folder of release 0.1.0, built once from this clone's history with its own dependencies. */
export function buildFirstRelease() {
  const cwd = join(cacheDirectory(), `release-${COMMIT}-node${process.versions.modules}`);
  if (existsSync(join(cwd, 'dist', 'portal', 'index.html'))) return cwd;
  rmSync(cwd, { recursive: true, force: true });
  mkdirSync(cwd, { recursive: true });
  execFileSync('tar', ['-x'], {
    cwd,
    input: execFileSync('git', ['archive', COMMIT], { cwd: ROOT, maxBuffer: 2 ** 28 }),
  });
  execFileSync('npm', ['ci', '--include=dev', '--ignore-scripts', '--prefer-offline', '--no-audit'], { cwd });
  // This checkout's is compiled already.
  const sqlite = join('node_modules', 'better-sqlite3');
  cpSync(join(ROOT, sqlite), join(cwd, sqlite), { recursive: true });
  execFileSync('npm', ['run', 'build'], { cwd });
  return cwd;
}
