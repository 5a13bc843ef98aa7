import type { TestProject } from 'vitest/node';
import { startPostgres } from './postgres';
import { startTestTemporal } from './temporal';

declare module 'vitest' {
  interface ProvidedContext {
    temporalAddress: string;
    temporalBinary: string;
    postgresUrl: string;
  }
}

/** One Temporal and one PostgreSQL for all tests. Each stack has a task queue and a database of its own. */
export default async function setup(project: TestProject) {
  const [temporal, postgres] = await Promise.all([startTestTemporal(), startPostgres()]);
  project.provide('temporalAddress', temporal.address);
  project.provide('temporalBinary', temporal.binary);
  project.provide('postgresUrl', postgres.url);
  return async () => {
    await Promise.all([temporal.stop(), postgres.remove()]);
  };
}
