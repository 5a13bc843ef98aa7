import { labelSchema, wholeNumberText } from '../../core/fields';
import { pageQuerySchema } from '../../core/filter';
import { READ, RETRY } from '../access';
import type { ApiOptions, App } from '../context';
import { jobSchema, pageSchema, idSchema as params } from '../responses';

export function jobRoutes(app: App, { admin: { jobs } }: ApiOptions): void {
  app.get(
    '/v1/jobs',
    {
      config: READ,
      schema: {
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
    { config: READ, schema: { summary: 'Follow a job', params, response: { 200: jobSchema } } },
    (request) => jobs.read(request.params.id),
  );

  app.delete(
    '/v1/jobs/:id',
    { config: RETRY, schema: { summary: 'Stop a job', params, response: { 200: jobSchema } } },
    (request) => jobs.stop(request.params.id, request.account, request.access === 'manage'),
  );
}
