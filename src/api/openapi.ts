import swagger from '@fastify/swagger';
import { jsonSchemaTransform } from 'fastify-type-provider-zod';
import { z } from 'zod';
import { PUBLIC } from './access';
import type { App } from './context';
import { problemSchema } from './responses';

/** Serves `/openapi.json`, made from the schemas of the routes that are added after this call. */
export async function describeRoutes(app: App): Promise<void> {
  const problem = { schema: { $ref: '#/components/schemas/Problem' } };
  await app.register(swagger, {
    openapi: {
      openapi: '3.1.0',
      info: { title: 'Postrider', version: require('postrider/package.json').version },
      security: [{ bearer: [] }],
      components: {
        securitySchemes: { bearer: { type: 'http', scheme: 'bearer' } },
        schemas: { Problem: z.toJSONSchema(problemSchema) as object },
      },
    },
    transform(input) {
      const { schema, url } = jsonSchemaTransform(input);
      const response = {
        ...(schema.response ?? { 200: { description: 'OK', type: 'object' } }),
        default: { description: 'An error.', content: { 'application/problem+json': problem } },
      };
      return { url, schema: { ...schema, response, ...(input.route.config?.access === 'public' && { security: [] }) } };
    },
  });
  app.get('/openapi.json', { config: PUBLIC, schema: { hide: true } }, () => app.swagger());
}
