import type { VNode } from 'preact';
import { msUntil } from '../../../src/core/time';
import { useNow } from '../state/use-now';
import { formatAge, formatMoment, formatWait } from './format';

/** Shows the exact time unless given other words. */
export function Time({ at, children }: { at: string; children?: string }): VNode {
  return (
    <time dateTime={at} title={children ? formatMoment(at) : at}>
      {children ?? formatMoment(at)}
    </time>
  );
}

export function Age({ at }: { at: string }): VNode {
  return <Time at={at}>{formatAge(useNow() - Date.parse(at))}</Time>;
}

export function Countdown({ to }: { to: string }): VNode {
  const leftMs = msUntil(to, useNow());
  return <Time at={to}>{leftMs > 0 ? `in ${formatWait(leftMs)}` : 'due now'}</Time>;
}
