// Makes a fresh clone ready to run: installs what the lockfile names unless that has been done, and builds.
import { execSync } from 'node:child_process';
import { statSync } from 'node:fs';
import { fileURLToPath } from 'node:url';

const root = new URL('..', import.meta.url);
const changedAt = (file) => statSync(new URL(file, root), { throwIfNoEntry: false })?.mtimeMs ?? 0;

// Installing builds too, through the `prepare` script.
const isInstalled = changedAt('node_modules/.package-lock.json') >= changedAt('package-lock.json');
execSync(isInstalled ? 'npm run --silent build' : 'npm ci --include=dev', {
  cwd: fileURLToPath(root),
  stdio: 'inherit',
});
