import { invalidField, messageOf, PostriderError } from './errors';

export const MAX_BODY_BYTES = 512 * 1024;
const MAX_PAYLOAD_DEPTH = 256;
/** Temporal takes 2 MiB in one payload. The rest is left for the request's other fields. */
const MAX_ENCODED_BYTES = 1920 * 1024;
const WORST_ESCAPE_LENGTH = '\\u0000'.length;

interface Content {
  payload?: unknown;
  body?: string;
}

/** False for text with half a surrogate pair, which has no UTF-8 form. */
export function isWellFormed(text: string): boolean {
  return !/\p{Surrogate}/u.test(text);
}

/** The text to send. `rawPayload` is `payload` as the caller wrote it, where the interface still has that. */
export function bodyOf({ payload, body }: Content, rawPayload?: () => string | undefined): string {
  if (body !== undefined && payload !== undefined) throw invalidField('payload', 'give payload or body, not both.');
  if (body !== undefined && typeof body !== 'string') throw invalidField('body', 'must be of type string.');
  if (body !== undefined) return withinLimits('body', body);
  if (payload === undefined) throw invalidField('payload', 'required. Give payload (JSON) or body (text).');
  assertPlainJson(payload, 0);
  return withinLimits('payload', rawPayload?.() ?? serialize(payload));
}

/** Refuses what `JSON.stringify` would silently turn into `null` or `{}`, and nesting that breaks receivers' parsers. */
function assertPlainJson(value: unknown, depth: number): void {
  if (Number.isNaN(value)) throw invalidField('payload', 'holds NaN, which JSON cannot carry.');
  if (typeof value !== 'object' || value === null) return;
  if (typeof (value as { toJSON?: unknown }).toJSON === 'function') return;
  if (value instanceof Map || value instanceof Set) {
    throw invalidField('payload', 'holds a Map or a Set, which JSON cannot carry. Use an object or an array.');
  }
  if (depth >= MAX_PAYLOAD_DEPTH) {
    throw invalidField('payload', `is circular or more than ${MAX_PAYLOAD_DEPTH} levels deep. Flatten it.`);
  }
  for (const member of Object.values(value)) assertPlainJson(member, depth + 1);
}

function serialize(payload: unknown): string {
  let json: string | undefined;
  try {
    json = JSON.stringify(payload);
  } catch (error) {
    throw invalidField('payload', `cannot be written as JSON (${messageOf(error)}). Pass the exact text as body.`);
  }
  if (json === undefined) throw invalidField('payload', 'must be a JSON value.');
  return json;
}

function withinLimits(field: string, text: string): string {
  // Most bodies are too short to break a limit whatever their characters, and need no counting.
  const bytes = text.length * 3 * WORST_ESCAPE_LENGTH < MAX_BODY_BYTES ? text.length : utf8Length(text);
  const tooLarge = (problem: string) =>
    new PostriderError('payload_too_large', `${field}: ${problem}. Send less, such as a link to the data.`);
  if (bytes > MAX_BODY_BYTES) throw tooLarge(`is ${bytes} bytes, and the limit is ${MAX_BODY_BYTES} (512 KiB)`);
  if (bytes * WORST_ESCAPE_LENGTH > MAX_ENCODED_BYTES && utf8Length(JSON.stringify(text)) > MAX_ENCODED_BYTES) {
    throw tooLarge('has so many control characters that, escaped, it is more than Temporal takes');
  }
  if (!isWellFormed(text)) throw invalidField(field, 'holds half a surrogate pair, which UTF-8 cannot carry.');
  return text;
}

/** Not `Buffer.byteLength`, which a workflow lacks. */
function utf8Length(text: string): number {
  return new TextEncoder().encode(text).length;
}
