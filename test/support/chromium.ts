import { execFileSync } from 'node:child_process';
import { chromium } from 'playwright-core';
import { onPath } from '../../src/dev/temporal-binary';

const NAMES = ['chromium', 'chromium-browser', 'google-chrome', 'google-chrome-stable', 'chrome'];
/** Without these, Chromium calls home as it starts. */
const FLAGS = [
  '--disable-gpu',
  '--disable-quic',
  '--no-first-run',
  '--disable-background-networking',
  '--disable-component-update',
  '--disable-sync',
];
export const INSTALL_TIMEOUT_MS = 600_000;

function findChromium() {
  const find = () => NAMES.map(onPath).find(Boolean);
  if (!find() && process.getuid?.() === 0 && onPath('apt-get')) {
    const options = { env: { ...process.env, DEBIAN_FRONTEND: 'noninteractive' }, timeout: INSTALL_TIMEOUT_MS };
    execFileSync('apt-get', ['update', '-qq'], options);
    const waitForLock = ['-o', 'DPkg::Lock::Timeout=300'];
    execFileSync('apt-get', ['install', '-y', '-qq', '--no-install-recommends', ...waitForLock, 'chromium'], options);
  }
  const path = find();
  if (!path) throw new Error(`The portal's tests need Chromium or Chrome on PATH, as one of ${NAMES.join(', ')}.`);
  return path;
}

export function launchChromium() {
  return chromium.launch({ executablePath: findChromium(), args: FLAGS });
}
