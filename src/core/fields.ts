import { z } from 'zod';
import { isWellFormed } from './body';
import { STATUSES } from './delivery';
import { ID_PATTERN, ID_RULE } from './ids';

const MAX_HEADERS = 50;
const MAX_HEADER_BYTES = 16 * 1024;

/** Headers that the sender or the HTTP connection owns. */
const RESERVED_HEADERS = new Set([
  'connection',
  'content-length',
  'content-type',
  'expect',
  'host',
  'keep-alive',
  'te',
  'trailer',
  'transfer-encoding',
  'upgrade',
  'webhook-id',
  'webhook-signature',
  'webhook-timestamp',
]);

/** As W3C Trace Context defines it. */
export const TRACEPARENT = /^00-(?!0{32})([\da-f]{32})-(?!0{16})([\da-f]{16})-([\da-f]{2})$/;

export const idSchema = z.string().regex(ID_PATTERN, ID_RULE);

/** A caller's own name for something: an account, an event type, a reference or a key. */
export const labelSchema = textSchema(255).min(1, 'must not be empty');

export function textSchema(maxLength: number): z.ZodString {
  return z
    .string()
    .max(maxLength, `must be at most ${maxLength} characters`)
    .refine((text) => !text.includes('\0') && isWellFormed(text), 'must be valid Unicode with no NUL character');
}

export const timeSchema = z.iso.datetime({
  offset: true,
  error: 'must be an ISO 8601 time with a zone, such as 2030-01-31T09:00:00Z',
});

export const urlSchema = z
  .string()
  .max(2048, { error: 'must be at most 2,048 characters', abort: true })
  // The URL parser would drop line breaks and tabs without a word, and post somewhere else than was written.
  .regex(/^[^\p{Cc}\p{Surrogate}]*$/u, { error: 'must not hold a line break or a control character', abort: true })
  .refine((url) => !/(?! )[\p{Z}\p{Cf}] *$/u.test(url), {
    error: 'ends in an invisible character, such as a no-break space; remove it',
    abort: true,
  })
  .refine((url) => /^https?:\/\//i.test(url) && URL.canParse(url), {
    error: 'must be a full http:// or https:// URL, such as https://shop.example/hooks',
    abort: true,
  });

export const headerNameSchema = z
  .string()
  .regex(/^[\w!#$%&'*+.^`|~-]{1,100}$/, 'is not a valid header name; use letters, digits and "-"')
  .refine((name) => !RESERVED_HEADERS.has(name.toLowerCase()), {
    error: 'is a header that Postrider sets itself; remove it (for Content-Type, set contentType)',
  });

export const headerValueSchema = z
  .string()
  .regex(/^[\t\x20-\x7e]*$/, 'must be printable ASCII with no line break; encode other text, as base64 for example');

export const headersSchema = z
  .custom<Record<string, string>>((headers) => Object.keys(headers ?? {}).length <= MAX_HEADERS, {
    error: `must be at most ${MAX_HEADERS} headers`,
  })
  .pipe(z.record(headerNameSchema, headerValueSchema))
  .refine((headers) => Object.entries(headers).join('').length <= MAX_HEADER_BYTES, 'must be at most 16 KiB in all')
  .refine((headers) => {
    const names = Object.keys(headers);
    return new Set(names.map((name) => name.toLowerCase())).size === names.length;
  }, 'names one header twice in different letter case; keep one')
  .meta({ type: 'object', additionalProperties: { type: 'string' }, maxProperties: MAX_HEADERS });

export function wholeNumber(min: number, max: number): z.ZodInt {
  const error = `must be a whole number from ${min} to ${max}`;
  return z.int({ error }).min(min, error).max(max, error);
}

/** A whole number that arrives as text, in a query string or a setting. */
export function wholeNumberText(min: number, max: number): z.ZodType<number, unknown> {
  return z.preprocess((text) => (typeof text === 'string' && text !== '' ? Number(text) : text), wholeNumber(min, max));
}

export const maxAttemptsSchema = wholeNumber(1, 100);

/** One status, several with commas, or an array. */
export const statusesSchema = z.preprocess(
  (value) => (typeof value === 'string' ? value.split(',') : value),
  z.array(z.enum(STATUSES)).min(1, 'must name a status'),
);
