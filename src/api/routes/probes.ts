import { setTimeout } from 'node:timers/promises';
import type { FastifyInstance } from 'fastify';
import { callTemporal } from '../../client/temporal-call';
import { PostriderError } from '../../core/errors';
import { SECOND } from '../../core/time';
import { PUBLIC } from '../access';
import type { ProbeOptions } from '../context';

const PROBE_TIMEOUT_MS = 2 * SECOND;

export function probeRoutes(app: FastifyInstance, { admin, worker }: ProbeOptions): void {
  const { store, runs } = admin.services;
  const { temporal } = runs;

  app.get('/healthz', { config: PUBLIC, schema: { summary: 'The process is alive' } }, () => ({ status: 'ok' }));

  app.get(
    '/readyz',
    { config: PUBLIC, schema: { summary: 'Temporal, the database and the worker all work' } },
    async () => {
      const describe = () => temporal.workflowService.describeNamespace({ namespace: temporal.options.namespace });
      const [hasTemporal, hasDatabase] = await Promise.all([
        callTemporal(temporal, describe, PROBE_TIMEOUT_MS).then(Boolean, () => false),
        Promise.race([store.isReachable(), setTimeout(PROBE_TIMEOUT_MS, false, { ref: false })]),
      ]);
      if (!hasTemporal)
        throw new PostriderError('temporal_unavailable', 'Temporal does not answer. Check that it is running.');
      if (!hasDatabase)
        throw new PostriderError('database_unavailable', 'The database does not answer. Check that it is running.');
      if (worker?.isRunning() === false)
        throw new PostriderError('worker_unavailable', 'The worker is starting or stopping.');
      return { status: 'ready' };
    },
  );

  if (!worker) return;
  app.get('/metrics', { schema: { summary: 'Prometheus metrics' } }, async (_request, reply) =>
    reply.type(worker.metrics.contentType).send(await worker.metrics.metrics()),
  );
}
