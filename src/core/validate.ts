import type { z } from 'zod';
import { PostriderError, quote } from './errors';

type Issue = z.core.$ZodIssue;

const MAX_PROBLEMS_SHOWN = 3;
const UNITS: Record<string, string> = { string: ' characters', array: ' items' };

/** Parses outside input. Every interface calls this, so that a mistake reads the same everywhere. */
export function validate<T extends z.ZodType>(schema: T, input: unknown): z.output<T> {
  const result = schema.safeParse(input, { error: plainMessage });
  if (result.success) return result.data;
  const problems = result.error.issues.flatMap((issue) => describe(issue, [])).slice(0, MAX_PROBLEMS_SHOWN);
  throw new PostriderError('invalid_request', problems.join(' '));
}

function plainMessage(issue: z.core.$ZodRawIssue): string | undefined {
  if (issue.code === 'unrecognized_keys') {
    const known = Object.keys((issue.inst as z.ZodObject | undefined)?.shape ?? {});
    return known.length > 0 ? `unknown field; the known ones are ${known.join(', ')}` : 'unknown field; remove it';
  }
  if (issue.code === 'too_big') return `must be at most ${issue.maximum}${UNITS[issue.origin] ?? ''}`;
  if (issue.code === 'too_small') return `must be at least ${issue.minimum}${UNITS[issue.origin] ?? ''}`;
  if (issue.code === 'invalid_value') return `must be one of ${issue.values.join(', ')}`;
  if (issue.code !== 'invalid_type') return undefined;
  if (issue.input === undefined) return 'required';
  return `must be ${issue.expected === 'int' ? 'a whole number' : `of type ${issue.expected.replace('record', 'object')}`}`;
}

function describe(issue: Issue, parent: PropertyKey[]): string[] {
  const path = [...parent, ...issue.path];
  if (issue.code === 'unrecognized_keys') {
    return issue.keys.slice(0, MAX_PROBLEMS_SHOWN).map((key) => sentence([...path, key], issue.message));
  }
  const nested = issue.code === 'invalid_union' ? issue.errors.find(matchesType) : undefined;
  const causes = issue.code === 'invalid_key' ? issue.issues : nested;
  return causes ? causes.flatMap((cause) => describe(cause, path)) : [sentence(path, issue.message)];
}

/** Of a union's branches, the one that the caller meant is the one whose type fitted. */
function matchesType(branch: Issue[]): boolean {
  return !branch.some((issue) => issue.path.length === 0 && ['invalid_type', 'invalid_value'].includes(issue.code));
}

function sentence(path: PropertyKey[], problem: string): string {
  const names = path.map(String).map((name) => (/^[\w-]{1,80}$/.test(name) ? name : quote(name)));
  return `${names.join('.') || 'request'}: ${problem}.`;
}
