import { z } from 'zod';
import type { Kind } from './delivery';
import { invalidField, quote } from './errors';
import { idSchema } from './fields';
import { BUILT_IN_POLICIES } from './policies';
import { type CustomPolicy, customPolicySchema, type Policy, type PolicyChoice } from './policy-schema';
import { baseWaitsMs } from './schedule';
import { validate } from './validate';

const DEFAULT_POLICY: Record<Kind, string> = { webhook: 'standard', submission: 'simpler-submit' };

/** The policies that have a name: the built-in ones and the user's. */
export type PolicyCatalog = ReadonlyMap<string, Policy>;

export function createCatalog(named: Record<string, CustomPolicy> = {}): PolicyCatalog {
  const catalog = new Map<string, Policy>(Object.entries(BUILT_IN_POLICIES));
  const { policies } = validate(z.object({ policies: z.record(idSchema, customPolicySchema) }), { policies: named });
  for (const [name, custom] of Object.entries(policies)) {
    if (catalog.has(name)) throw invalidField(`policies.${name}`, 'is built in. Give yours another name.');
    catalog.set(name, extend(catalog, custom, DEFAULT_POLICY.webhook, `policies.${name}`));
  }
  return catalog;
}

/** The name in the catalog that a choice depends on. */
export function baseName(kind: Kind, choice: PolicyChoice | undefined): string {
  return (typeof choice === 'string' ? choice : choice?.extends) ?? DEFAULT_POLICY[kind];
}

export function resolvePolicy(
  catalog: PolicyCatalog,
  kind: Kind,
  choice: PolicyChoice = DEFAULT_POLICY[kind],
): { name: string; policy: Policy } {
  const resolved =
    typeof choice === 'string'
      ? { name: choice, policy: lookUp(catalog, choice, 'policy') }
      : { name: 'custom', policy: extend(catalog, choice, DEFAULT_POLICY[kind], 'policy') };
  if (kind === 'submission' && !fitsRetryPolicy(resolved.policy)) {
    throw invalidField(
      'policy',
      'a submission needs exponential backoff with no jitter and no honorRetryAfter. Use or extend "simpler-submit".',
    );
  }
  return resolved;
}

function fitsRetryPolicy({ backoff, jitter, honorRetryAfter }: Policy): boolean {
  return backoff.type === 'exponential' && jitter === 0 && !honorRetryAfter;
}

function extend(catalog: PolicyCatalog, custom: CustomPolicy, defaultBase: string, field: string): Policy {
  const { extends: base = defaultBase, ...fields } = custom;
  const given = Object.entries(fields).filter(([, value]) => value !== undefined);
  return { ...lookUp(catalog, base, `${field}.extends`), ...Object.fromEntries(given) };
}

function lookUp(catalog: PolicyCatalog, name: string, field: string): Policy {
  const policy = catalog.get(name);
  if (policy) return policy;
  throw invalidField(field, `there is no policy named ${quote(name)}. Use one of ${[...catalog.keys()].join(', ')}.`);
}

export interface DescribedPolicy extends Policy {
  name: string;
  /** Every wait between attempts, before jitter. */
  waitsMs: number[];
}

export function describePolicies(catalog: PolicyCatalog): DescribedPolicy[] {
  return [...catalog].map(([name, policy]) => ({
    name,
    ...policy,
    waitsMs: baseWaitsMs(policy.backoff, policy.maxAttempts),
  }));
}
