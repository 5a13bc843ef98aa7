import { defaultPayloadConverter } from '@temporalio/common';
import { tsToMs } from '@temporalio/common/lib/time';
import type { Stack } from './stack';

export type History = Awaited<ReturnType<Stack['history']>>;

export function summaryOf(event: History[number] | undefined) {
  const summary = event?.userMetadata?.summary;
  return summary ? defaultPayloadConverter.fromPayload(summary) : undefined;
}

export function timersIn(events: History) {
  return events.flatMap((event) => {
    const timeout = event.timerStartedEventAttributes?.startToFireTimeout;
    return timeout ? [{ ms: tsToMs(timeout), summary: summaryOf(event) }] : [];
  });
}

/** Every payload and message in a history, as text to search. */
export function textIn(value: unknown): string {
  if (value instanceof Uint8Array) return Buffer.from(value).toString();
  return typeof value === 'object' && value !== null ? Object.values(value).map(textIn).join('\n') : String(value);
}
