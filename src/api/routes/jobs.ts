import { z } from 'zod';
import { READ, RETRY } from '../../core/access';
import { labelSchema, wholeNumberText } from '../../core/fields';
import { erasureSchema } from '../../core/filter';
import { pageQuerySchema } from '../../core/page';
import { isToken } from '../access';
import type { ApiOptions, App } from '../context';
import { jobSchema, pageSchema, idSchema as params, startedJobSchema } from '../responses';

export function jobRoutes(app: App, { admin }: ApiOptions): void {
  const { jobs } = admin;
  const started = { 200: startedJobSchema, 202: startedJobSchema };
  const dryRun = z.boolean().optional().describe('Only count.');

  app.get(
    '/v1/jobs',
    {
      config: READ,
      schema: {
        operationId: 'listJobs',
        summary: 'List recent and running jobs, newest first',
        // Each is a call to Temporal.
        querystring: pageQuerySchema.extend({
          account: labelSchema.optional(),
          limit: wholeNumberText(1, 50).default(10),
        }),
        response: { 200: pageSchema(jobSchema) },
      },
    },
    (request) => jobs.list(request.query.account, request.query),
  );

  app.get(
    '/v1/jobs/:id',
    { config: READ, schema: { operationId: 'getJob', summary: 'Follow a job', params, response: { 200: jobSchema } } },
    (request) => jobs.read(request.params.id),
  );

  app.delete(
    '/v1/jobs/:id',
    { config: RETRY, schema: { operationId: 'stopJob', summary: 'Stop a job', params, response: { 200: jobSchema } } },
    (request) => admin.as(request.actor).jobs.stop(request.params.id, request.account, request.access === 'manage'),
  );

  app.post(
    '/v1/webhooks/endpoints/:id/recover',
    {
      config: RETRY,
      schema: {
        operationId: 'recoverEndpoint',
        summary: 'Retry the webhooks that failed in the outage in which an endpoint was deactivated',
        params,
        body: z.strictObject({ dryRun }).nullish(),
        response: started,
      },
    },
    async (request, reply) => {
      const options = { ...request.body, byToken: isToken(request) };
      const job = await admin.as(request.actor).jobs.recover(await admin.endpoints.read(request.params.id), options);
      return reply.code(job.jobId === null ? 200 : 202).send(job);
    },
  );

  app.post(
    '/v1/erasures',
    {
      schema: {
        operationId: 'startErasure',
        summary: "Stop and erase an account's deliveries and events, or those with one reference",
        body: erasureSchema.extend({ dryRun }),
        response: started,
      },
    },
    async ({ actor, body: { dryRun: onlyCounts, ...scope } }, reply) => {
      const { erasures } = admin.as(actor);
      if (onlyCounts) return reply.send({ jobId: null, matched: await erasures.count(scope) });
      return reply.code(202).send(await erasures.start(scope));
    },
  );
}
