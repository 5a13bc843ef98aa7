import swagger from '@fastify/swagger';
import { jsonSchemaTransform } from 'fastify-type-provider-zod';
import { z } from 'zod';
import { PUBLIC } from './access';
import type { App } from './context';
import { problemSchema } from './responses';

type Json = Record<string, unknown>;

/** Serves `/openapi.json`, made from the schemas of the routes that are added after this call. */
export async function describeRoutes(app: App): Promise<void> {
  const { $schema: _, ...problem } = z.toJSONSchema(problemSchema);
  await app.register(swagger, {
    openapi: {
      openapi: '3.1.0',
      info: { title: 'Postrider', version: require('postrider/package.json').version },
      security: [{ bearer: [] }],
      components: { securitySchemes: { bearer: { type: 'http', scheme: 'bearer' } } },
    },
    transform(input) {
      const { schema, url } = jsonSchemaTransform(input);
      const name = (schema.operationId ?? '').replace(/^./, (first) => first.toUpperCase());
      const answers = Object.entries(schema.response ?? {}).map(([status, answer]) => [
        status,
        titled(answer, `${name}Response`),
      ]);
      const response = {
        ...(answers.length > 0 ? Object.fromEntries(answers) : { 200: { description: 'OK', type: 'object' } }),
        default: { description: 'An error.', content: { 'application/problem+json': { schema: problem } } },
      };
      const body = schema.body ? { body: titled(schema.body, `${name}Request`) } : {};
      return { url, schema: { ...schema, ...body, response, ...(input.route.config?.isPublic && { security: [] }) } };
    },
    transformObject: (document) => withComponents('openapiObject' in document ? document.openapiObject : {}),
  });
  app.get('/openapi.json', { config: PUBLIC, schema: { hide: true } }, () => app.swagger());
}

/** Gives an object's schema this title, unless it has one. */
function titled(schema: unknown, title: string): unknown {
  const { type, anyOf } = schema as { type?: string; anyOf?: unknown[] };
  if (anyOf) return { anyOf: anyOf.map((each) => titled(each, title)) };
  return type === 'object' ? { title, ...(schema as Json) } : schema;
}

/** Moves each schema that has a title to the components. Zod's own ids would be global to an embedder's process. */
function withComponents(document: object): object {
  const schemas: Json = {};
  const referring = JSON.parse(JSON.stringify(document), (_key, value) => {
    if (typeof value?.title !== 'string' || value.type !== 'object') return value;
    schemas[value.title] ??= value;
    return { $ref: `#/components/schemas/${value.title}` };
  });
  return { ...referring, components: { ...referring.components, schemas } };
}
