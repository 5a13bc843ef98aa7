import type { FastifyInstance, FastifyRequest } from 'fastify';
import { decodeText, parseJson } from '../core/json-text';
import { partsOf, rawMember } from '../core/raw-json';

/** Room for the largest body with every character escaped. */
export const MAX_REQUEST_BYTES = 4 * 1024 * 1024;

const sources = new WeakMap<FastifyRequest, string>();

/** Reads every body as JSON, whatever its type says, since `curl -d` calls it a form. */
export function acceptJson(app: FastifyInstance): void {
  app.removeAllContentTypeParsers();
  app.addContentTypeParser('*', { parseAs: 'buffer' }, async (request: FastifyRequest, bytes: Buffer) => {
    const text = decodeText(bytes, 'request');
    sources.set(request, text);
    return text.trim() === '' ? undefined : parseJson(text, 'request');
  });
}

/** The request's `payload`, or another member, as the caller wrote it. */
export function rawPayloadOf(request: FastifyRequest, member = 'payload'): () => string | undefined {
  return () => rawMember(sources.get(request) ?? '', member);
}

/** The same for each item of the request's array `name`. */
export function rawPayloadsOf(request: FastifyRequest, name: string): (index: number) => () => string | undefined {
  let items: string[] | undefined;
  return (index) => () => {
    items ??= partsOf(rawMember(sources.get(request) ?? '', name) ?? '');
    return rawMember(items[index] ?? '', 'payload');
  };
}
