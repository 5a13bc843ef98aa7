export const SECOND = 1000;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

export function toIso(epochMs: number): string {
  return new Date(epochMs).toISOString();
}

/** How long from `now` until `time`; 0 if it has passed or there is none. */
export function msUntil(time: string | null | undefined, now: number): number {
  return time ? Math.max(0, Date.parse(time) - now) : 0;
}

/** "1 h 30 min", "2.5 s", "40 ms". */
export function formatDuration(ms: number): string {
  if (ms < SECOND) return `${Math.round(ms)} ms`;
  if (ms < MINUTE) return `${Math.round(ms / 100) / 10} s`;
  const seconds = Math.round(ms / SECOND);
  const parts = { h: Math.floor(seconds / 3600), min: Math.floor(seconds / 60) % 60, s: seconds % 60 };
  return Object.entries(parts)
    .filter(([, count]) => count > 0)
    .map(([unit, count]) => `${count} ${unit}`)
    .join(' ');
}
