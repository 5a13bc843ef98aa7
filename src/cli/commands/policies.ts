import { createCatalog, type DescribedPolicy, describePolicies } from '../../core/policy-catalog';
import { formatDuration } from '../../core/time';
import { fields, type OutputFlags, printResult } from '../output';
import { readPolicies } from '../settings';

/** Needs no server: it prints the built-in policies, and those of `POSTRIDER_POLICIES_FILE`. */
export async function policies(flags: OutputFlags): Promise<void> {
  const data = describePolicies(createCatalog(readPolicies(process.env.POSTRIDER_POLICIES_FILE?.trim())));
  printResult(flags, { data, nextCursor: null }, () => data.flatMap(describe));
}

function describe(policy: DescribedPolicy): string[] {
  const { waitsMs, initialDelayMs, jitter, backoff } = policy;
  const thenMs = backoff.type === 'table' ? backoff.thenMs : undefined;
  const lines = fields({
    attempts: `${policy.maxAttempts}, of up to ${formatDuration(policy.timeoutMs)} each`,
    'before the first': initialDelayMs > 0 ? formatDuration(initialDelayMs) : null,
    waits: `${waitsMs.map(formatDuration).join(', ') || 'none'}${jitter > 0 ? `, each ±${Math.round(jitter * 100)}%` : ''}`,
    'with more attempts': thenMs === undefined ? null : `${formatDuration(thenMs)} before each`,
    'in all': formatDuration(waitsMs.reduce((sum, wait) => sum + wait, initialDelayMs)),
    'not retried': policy.terminalStatuses.join(', ') || null,
    'Retry-After': policy.honorRetryAfter ? 'honoured' : null,
    'deactivates after': policy.disableAfterMs ? `${formatDuration(policy.disableAfterMs)} of failures alone` : null,
    'own headers':
      [policy.idHeader, policy.eventTypeHeader, policy.signature?.header].filter(Boolean).join(', ') || null,
  });
  return [policy.name, ...lines.map((line) => `  ${line}`), ''];
}
