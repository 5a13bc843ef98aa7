import { join } from 'node:path';
import type { BundleOptions, DataConverter, WorkerOptions } from '@temporalio/worker';

const DIST = join(require.resolve('postrider/package.json'), '..', 'dist');
const WORKFLOWS_PATH = join(DIST, 'workflows', 'index.js');

/** Written by the build, so that a worker starts without running webpack. */
export const BUNDLE_PATH = join(DIST, 'workflow-bundle.js');

/** Preloaded modules are evaluated once, and not for every run, which saves most of a run's time and memory. */
export const BUNDLE_OPTIONS = {
  workflowsPath: WORKFLOWS_PATH,
  preloadModules: [WORKFLOWS_PATH],
} satisfies BundleOptions;

/** A converter of the user's has to be bundled with the workflows. A codec runs outside them. */
export function workflowSource(converter: DataConverter | undefined): Partial<WorkerOptions> {
  if (!converter?.payloadConverterPath && !converter?.failureConverterPath)
    return { workflowBundle: { codePath: BUNDLE_PATH } };
  return { workflowsPath: WORKFLOWS_PATH, bundlerOptions: { preloadModules: BUNDLE_OPTIONS.preloadModules } };
}
