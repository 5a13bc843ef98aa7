import { LRUCache } from 'lru-cache';
import { $eq, $exists, $gt, $gte, $in, $lt, $lte, $ne, $or, createQueryTester } from 'sift';
import { z } from 'zod';

const OPERATIONS = { $eq, $ne, $gt, $gte, $lt, $lte, $in, $exists, $or };
const MAX_LENGTH = 4096;
const MAX_DEPTH = 3;

/** A condition on an event's JSON, such as `{ "data.amount": { "$gte": 100 } }`. */
export type ContentFilter = Record<string, unknown>;

const scalar = z.union([z.string(), z.number(), z.boolean(), z.null()], {
  error: 'must be a text, a number, true, false or null',
});
const bound = z.union([z.string(), z.number()], { error: 'must be a number or a text' });
const comparisons = z
  .strictObject({
    $eq: scalar,
    $ne: scalar,
    $gt: bound,
    $gte: bound,
    $lt: bound,
    $lte: bound,
    $in: z.array(scalar).max(100),
    $exists: z.boolean(),
  })
  .partial()
  .refine((given) => Object.keys(given).length > 0, 'needs an operator');
const path = z
  .string()
  .regex(/^[^.$][^.]*(\.[^.]+)*$/, 'must be a dotted path such as data.amount, or $or')
  .refine(
    (text) => !/(^|\.)(__proto__|constructor|prototype)(\.|$)/.test(text),
    'is not a field that can be filtered by',
  );

function conditionOf(depth: number): z.ZodType<ContentFilter, ContentFilter> {
  const alternatives =
    depth < MAX_DEPTH
      ? z
          .array(conditionOf(depth + 1))
          .min(1)
          .max(20)
      : z.never({ error: `may nest ${MAX_DEPTH} deep at most` });
  const condition = z.union([z.string(), z.number(), z.boolean(), z.null(), comparisons], {
    error: 'must be a value, or an object of operators',
  });
  return z
    .object({ $or: alternatives.optional() })
    .catchall(condition)
    .superRefine((given, context) => {
      for (const key of Object.keys(given).filter((each) => each !== '$or')) {
        const [issue] = path.safeParse(key).error?.issues ?? [];
        if (issue) context.addIssue({ code: 'custom', path: [key], message: issue.message });
      }
    });
}

export const contentFilterSchema = z
  .custom<ContentFilter>((filter) => isShort(filter), { error: `must be at most ${MAX_LENGTH} characters as JSON` })
  .refine((filter) => !JSON.stringify(filter).includes('"__proto__"'), 'must not name __proto__')
  .pipe(conditionOf(0))
  .meta({
    type: 'object',
    description: 'A condition on the JSON, with $eq, $ne, $gt, $gte, $lt, $lte, $in, $exists and $or.',
  });

function isShort(filter: unknown): boolean {
  try {
    return JSON.stringify(filter).length <= MAX_LENGTH;
  } catch {
    return false;
  }
}

const testers = new LRUCache<string, (json: unknown) => boolean>({
  max: 20_000,
  memoMethod: (text) => createQueryTester(JSON.parse(text), { operations: OPERATIONS }),
});

/** Returns the test of one body against filters, which are JSON text. A body that is no JSON object passes none. */
export function filterTestOf(body: string): (filter: string) => boolean {
  let json: unknown;
  return (filter) => {
    json ??= objectIn(body);
    return Boolean(json) && testers.memo(filter)(json);
  };
}

function objectIn(body: string): object | false {
  try {
    const value = JSON.parse(body);
    return typeof value === 'object' && (value ?? false);
  } catch {
    return false;
  }
}
