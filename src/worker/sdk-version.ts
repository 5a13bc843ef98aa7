import { PostriderError } from '../core/errors';

const { peerDependencies } = require('postrider/package.json');

export const versionOf = (name: string): string => require(`${name}/package.json`).version;
const minorsIn = (text: string): number[] => [...text.matchAll(/\b1\.(\d+)/g)].map(([, minor]) => Number(minor));

/** Not every package manager holds a project to our peer dependencies, and a mix of versions crashes obscurely. */
export function assertSupportedSdk(): void {
  const names = Object.keys(peerDependencies).filter((name) => name.startsWith('@temporalio/'));
  const versions = new Set(names.map(versionOf));
  const range = peerDependencies['@temporalio/worker'];
  const [least = 0, beyond = 0] = minorsIn(range);
  const [minor = -1] = minorsIn(versionOf('@temporalio/worker'));
  if (versions.size === 1 && minor >= least && minor < beyond) return;
  const found = names.map((name) => `${name} ${versionOf(name)}`).join(', ');
  const message = `Postrider needs one version of Temporal's SDK in the range ${range}, and found ${found}. Install them all at one such version.`;
  throw new PostriderError('invalid_settings', message);
}
