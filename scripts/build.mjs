// Compiles the source, bundles the workflows and builds the portal, all into dist/.
import { execFileSync } from 'node:child_process';
import { chmodSync, existsSync, rmSync, writeFileSync } from 'node:fs';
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

rmSync(dist, { recursive: true, force: true });
runBin('typescript', 'tsc');
chmodSync(join(dist, 'src/cli/main.js'), 0o755);

const { bundleWorkflowCode, DefaultLogger } = require('@temporalio/worker');
const { BUNDLE_OPTIONS, BUNDLE_PATH } = require('../dist/src/worker/bundle.js');
const { code } = await bundleWorkflowCode({ ...BUNDLE_OPTIONS, logger: new DefaultLogger('WARN') });
writeFileSync(BUNDLE_PATH, code);

if (existsSync(join(root, 'portal'))) runBin('vite', 'vite', 'build', 'portal', '--logLevel', 'warn');
