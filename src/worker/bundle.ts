import { existsSync } from 'node:fs';
import { join } from 'node:path';
import type { BundleOptions, WorkerOptions } from '@temporalio/worker';
import { versionOf } from './sdk-version';

const DIST = join(require.resolve('postrider/package.json'), '..', 'dist');
const WORKFLOWS_PATH = join(DIST, 'workflows', 'index.js');

/** Written by the build, so that a worker starts without running webpack. Only the SDK version that made it can run it. */
export const BUNDLE_PATH = join(DIST, `workflow-bundle-${versionOf('@temporalio/worker')}.js`);

/** Preloaded modules are evaluated once, and not for every run, which saves most of a run's time and memory. */
export const BUNDLE_OPTIONS = {
  workflowsPath: WORKFLOWS_PATH,
  preloadModules: [WORKFLOWS_PATH],
} satisfies BundleOptions;

/** The user's converters and workflow interceptors have to be bundled with the workflows. A codec runs outside them. */
export function workflowSource({ dataConverter, interceptors }: Partial<WorkerOptions>): Partial<WorkerOptions> {
  const hasOwnModules =
    dataConverter?.payloadConverterPath || dataConverter?.failureConverterPath || interceptors?.workflowModules?.length;
  if (!hasOwnModules && existsSync(BUNDLE_PATH)) return { workflowBundle: { codePath: BUNDLE_PATH } };
  return { workflowsPath: WORKFLOWS_PATH, bundlerOptions: { preloadModules: BUNDLE_OPTIONS.preloadModules } };
}
