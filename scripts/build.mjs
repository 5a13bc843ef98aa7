// Compiles the source, bundles the workflows and builds the portal, all into dist/.
import { execFileSync } from 'node:child_process';
import { chmodSync, readdirSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';

const require = createRequire(import.meta.url);
const root = dirname(require.resolve('../package.json'));
const dist = join(root, 'dist');

function runBin(name, bin, ...args) {
  const manifest = require.resolve(`${name}/package.json`);
  const script = join(dirname(manifest), require(manifest).bin[bin]);
  execFileSync(process.execPath, [script, ...args], { cwd: root, stdio: 'inherit' });
}

/** The bundle's inline source map names every file by its place on this machine. */
function withoutLocalPaths(code) {
  const rootInJson = JSON.stringify(root).slice(1, -1);
  const start = code.lastIndexOf('base64,') + 'base64,'.length;
  const map = Buffer.from(code.slice(start), 'base64').toString();
  // Anchored at the quote, since a short root such as /app also occurs inside other paths.
  const portable = map.replaceAll(`"${rootInJson}`, '"postrider');
  return code.slice(0, start) + Buffer.from(portable).toString('base64');
}

function isUpToDate() {
  const changedAt = (path) => statSync(join(root, path), { throwIfNoEntry: false })?.mtimeMs ?? 0;
  const folders = ['src', 'workflows', 'activities', 'portal', 'scripts'];
  const within = (folder) => readdirSync(join(root, folder), { recursive: true }).map((path) => join(folder, path));
  const inputs = [...folders, ...folders.flatMap(within), 'package.json', 'package-lock.json', 'tsconfig.json'];
  return Math.max(...inputs.map(changedAt)) < changedAt('dist/portal/index.html');
}

// In a clone, `npx postrider` runs this too, and must not take dist/ away from a service that is running.
if (isUpToDate()) process.exit();

rmSync(dist, { recursive: true, force: true });
runBin('typescript', 'tsc');
chmodSync(join(dist, 'src/cli/main.js'), 0o755);

const { bundleWorkflowCode, DefaultLogger } = require('@temporalio/worker');
const { BUNDLE_OPTIONS, BUNDLE_PATH } = require('../dist/src/worker/bundle.js');
const { code } = await bundleWorkflowCode({ ...BUNDLE_OPTIONS, logger: new DefaultLogger('WARN') });
writeFileSync(BUNDLE_PATH, withoutLocalPaths(code));

runBin('vite', 'vite', 'build', 'portal', '--logLevel', 'warn');
