import type { AttemptCounts, Endpoint } from '../../../src/core/endpoint';
import { formatDuration } from '../../../src/core/time';
import type { Period } from '../api/endpoints';
import type { BadgeProps } from '../ui/badge';
import { NONE } from '../ui/format';

export function stateOf({ active, failingSince }: Endpoint): BadgeProps {
  if (!active) return { label: 'Inactive', tone: 'quiet' };
  return failingSince ? { label: 'Failing', tone: 'bad' } : { label: 'Active', tone: 'good' };
}

export function describeEventTypes({ eventTypes, filter }: Endpoint): string {
  if (eventTypes?.length === 0) return 'No events';
  const types = eventTypes?.join(', ') ?? 'All types';
  return filter ? `${types}, filtered` : types;
}

export function attemptsOf({ successes, failures }: AttemptCounts): number {
  return successes + failures;
}

/** Rounded down, so that 100% means that nothing failed. */
export function formatSuccessRate(counts: AttemptCounts): string {
  const attempts = attemptsOf(counts);
  return attempts === 0 ? NONE : `${Math.floor((counts.successes * 1000) / attempts) / 10}%`;
}

export function formatLatency({ meanDurationMs }: AttemptCounts): string {
  return meanDurationMs === null ? NONE : formatDuration(meanDurationMs);
}

export function total(periods: AttemptCounts[]): AttemptCounts {
  const sum = (of: (period: AttemptCounts) => number) => periods.reduce((sofar, period) => sofar + of(period), 0);
  const attempts = sum(attemptsOf);
  const durationMs = sum((period) => (period.meanDurationMs ?? 0) * attemptsOf(period));
  return {
    successes: sum((period) => period.successes),
    failures: sum((period) => period.failures),
    meanDurationMs: attempts === 0 ? null : durationMs / attempts,
  };
}

/** Joins every `size` periods into one. */
export function regroup(periods: Period[], size: number): Period[] {
  return periods.flatMap(({ at }, index) =>
    index % size === 0 ? [{ at, ...total(periods.slice(index, index + size)) }] : [],
  );
}
