import { z } from 'zod';
import { VIEWER } from '../../core/access';
import { describePolicies } from '../../core/policy-catalog';
import { policySchema } from '../../core/policy-schema';
import type { ApiOptions, App } from '../context';
import { pageSchema } from '../responses';

export function policyRoutes(app: App, { admin }: ApiOptions): void {
  const described = policySchema.extend({ name: z.string(), waitsMs: z.array(z.int()) });
  app.get(
    '/v1/policies',
    {
      config: VIEWER,
      schema: {
        operationId: 'listPolicies',
        summary: 'List the named policies',
        response: { 200: pageSchema(described) },
      },
    },
    () => ({
      data: describePolicies(admin.services.catalog),
      nextCursor: null,
    }),
  );
}
