import { setTimeout } from 'node:timers/promises';
import type { FastifyInstance } from 'fastify';
import { callTemporal } from '../../client/temporal-call';
import { TemporalUnavailable } from '../../client/temporal-errors';
import { VIEWER } from '../../core/access';
import { isOutage, messageOf, PostriderError } from '../../core/errors';
import { SECOND } from '../../core/time';
import { PUBLIC } from '../access';
import type { ProbeOptions } from '../context';

const PROBE_TIMEOUT_MS = 2 * SECOND;

export function probeRoutes(app: FastifyInstance, { admin, worker }: ProbeOptions): void {
  const { store, runs } = admin.services;
  const { temporal } = runs;

  app.get(
    '/healthz',
    { config: PUBLIC, schema: { operationId: 'getHealth', summary: 'The process is alive' } },
    () => ({ status: 'ok' }),
  );

  async function findProblem(): Promise<PostriderError | undefined> {
    const describe = () => temporal.workflowService.describeNamespace({ namespace: temporal.options.namespace });
    const away = new PostriderError('database_unavailable', 'The database takes no writes. Check that it is running.');
    const [ofDatabase, ofTemporal] = await Promise.all([
      Promise.race([
        store.tryWrite().then(
          () => undefined,
          (error) => (isOutage(error) ? error : away),
        ),
        setTimeout(PROBE_TIMEOUT_MS, away, { ref: false }),
      ]),
      callTemporal(temporal, describe, PROBE_TIMEOUT_MS).then(
        () => undefined,
        (error) =>
          new PostriderError(
            'temporal_unavailable',
            error instanceof TemporalUnavailable ? error.problem : messageOf(error),
          ),
      ),
    ]);
    return ofDatabase ?? ofTemporal ?? worker?.problem();
  }

  // Anybody may ask, so those who ask at once share one write.
  let finding: Promise<PostriderError | undefined> | undefined;
  app.get(
    '/readyz',
    {
      config: PUBLIC,
      schema: { operationId: 'getReadiness', summary: 'Temporal, the database and the worker all work' },
    },
    async () => {
      finding ??= findProblem().finally(() => {
        finding = undefined;
      });
      const problem = await finding;
      if (problem) throw problem;
      return { status: 'ready' };
    },
  );

  if (!worker) return;
  app.get(
    '/metrics',
    { config: VIEWER, schema: { operationId: 'getMetrics', summary: 'Prometheus metrics' } },
    async (_request, reply) => reply.type(worker.metrics.contentType).send(await worker.metrics.metrics()),
  );
}
