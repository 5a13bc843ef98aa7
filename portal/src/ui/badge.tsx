import type { VNode } from 'preact';

export type Tone = 'good' | 'warn' | 'bad' | 'info' | 'quiet';

export interface BadgeProps {
  tone: Tone;
  label: string;
}

export function Badge({ tone, label }: BadgeProps): VNode {
  return <span class={`badge ${tone}`}>{label}</span>;
}
