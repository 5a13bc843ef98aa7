import type { DeliveryState } from './delivery';

/** The Temporal UI renders summaries as Markdown. In a code span a user's text stays text. */
export function codeSpan(text: string, maxLength: number): string {
  const characters = [...text.replace(/[`\p{Cc}]/gu, ' ')];
  return `\`${characters.slice(0, maxLength).join('')}${characters.length > maxLength ? '…' : ''}\``;
}

type Described = Partial<Pick<DeliveryState, 'url' | 'endpointId' | 'eventType'>>;

/** What goes where, within the 400 bytes that Temporal allows a summary. A URL's query may hold a token. */
export function summarize(kind: DeliveryState['kind'], { url, endpointId, eventType }: Described): string {
  const what = kind === 'submission' ? 'Order' : 'Webhook';
  const ascii = (text: string) => text.replace(/[^\x20-\x7e]/gu, '?');
  const where = url ? codeSpan(ascii(url.replace(/[?#].*/s, '')), 120) : `endpoint ${codeSpan(endpointId ?? '', 120)}`;
  return `${what}${eventType ? ` ${codeSpan(eventType, 40)}` : ''} to ${where}`;
}
