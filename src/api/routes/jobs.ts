import { z } from 'zod';
import { labelSchema, wholeNumberText } from '../../core/fields';
import { pageQuerySchema } from '../../core/filter';
import { ACCOUNT, accountFilter } from '../access';
import type { ApiOptions, App } from '../context';
import { jobSchema, pageSchema, idSchema as params } from '../responses';

export function jobRoutes(app: App, { admin: { jobs } }: ApiOptions): void {
  app.get(
    '/v1/jobs',
    {
      config: ACCOUNT,
      schema: {
        summary: 'List recent and running jobs, newest first',
        // Each is a call to Temporal.
        querystring: pageQuerySchema.extend({
          account: labelSchema.optional(),
          limit: wholeNumberText(1, 50).default(10),
        }),
        response: { 200: pageSchema(jobSchema.extend({ createdAt: z.iso.datetime() })) },
      },
    },
    (request) => jobs.list(accountFilter(request, request.query.account), request.query),
  );

  app.get(
    '/v1/jobs/:id',
    { config: ACCOUNT, schema: { summary: 'Follow a job', params, response: { 200: jobSchema } } },
    (request) => jobs.read(request.params.id, request.account),
  );

  app.delete(
    '/v1/jobs/:id',
    { config: ACCOUNT, schema: { summary: 'Stop a job', params, response: { 200: jobSchema } } },
    (request) => jobs.stop(request.params.id, request.account),
  );
}
