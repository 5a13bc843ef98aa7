import { defineConfig } from 'vitest/config';

export default defineConfig(({ mode }) => ({
  test: {
    include: [mode === 'upgrade' ? 'test/upgrade.check.ts' : 'test/**/*.test.ts'],
    globalSetup: 'test/support/global-setup.ts',
    // The tests mostly wait for timers and servers. Their limits only end one that has failed.
    maxWorkers: 3,
    maxConcurrency: 8,
    testTimeout: 120_000,
    hookTimeout: 120_000,
  },
}));
