import { DAY, formatDuration, HOUR, MINUTE, SECOND } from '../../../src/core/time';

export const NONE = '–';

const moment = new Intl.DateTimeFormat(undefined, { dateStyle: 'medium', timeStyle: 'medium' });

export function formatMoment(time: string): string {
  return moment.format(new Date(time));
}

export function formatCount(count: number, noun: string): string {
  return `${count.toLocaleString()} ${noun}${count === 1 ? '' : 's'}`;
}

/** The length of a wait in its two largest units: "4 min 10 s", "2 h 5 min". */
export function formatWait(ms: number): string {
  const unit = ms < HOUR ? SECOND : ms < 2 * DAY ? MINUTE : HOUR;
  const rounded = Math.ceil(ms / unit) * unit;
  if (unit !== HOUR) return formatDuration(rounded);
  const hours = (rounded % DAY) / HOUR;
  return `${Math.floor(rounded / DAY)} d${hours > 0 ? ` ${hours} h` : ''}`;
}

export function formatAge(ms: number): string {
  if (ms < MINUTE) return 'just now';
  if (ms < HOUR) return `${Math.floor(ms / MINUTE)} min ago`;
  return ms < DAY ? `${Math.floor(ms / HOUR)} h ago` : `${Math.floor(ms / DAY)} d ago`;
}

export function withoutScheme(url: string): string {
  return url.replace(/^https?:\/\//, '');
}

/** A URL as the history and a tab's title show it. Its query may hold a token, and is long. */
export function shortUrl(url: string): string {
  return withoutScheme(url).replace(/#.*/, '').replace(/\?.+/, '?…');
}
