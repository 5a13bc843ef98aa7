import type { Attempt, DeliveryRecord, DeliveryState } from '../../core/delivery';
import { formatDuration } from '../../core/time';
import { fields, table } from '../output';

const EXCERPT_LENGTH = 200;

function statusOf({ status, reason }: DeliveryState): string {
  return reason ? `${status} (${reason})` : status;
}

export function describeAttempt({ error, statusCode, location, mayHaveArrived }: Attempt): string {
  const outcome = error?.message ?? `Answered ${statusCode}${location ? `, to ${location}` : ''}.`;
  return mayHaveArrived ? `${outcome} It may have arrived.` : outcome;
}

export function describeList(states: DeliveryState[]): string[] {
  return table([
    ['ID', 'STATUS', 'ATTEMPTS', 'EVENT', 'REFERENCE', 'CREATED', 'DESTINATION'],
    ...states.map((state) => [
      state.id,
      statusOf(state),
      `${state.attemptCount} of ${state.maxAttempts}`,
      state.eventType,
      state.reference,
      state.createdAt,
      state.url ?? state.endpointId,
    ]),
  ]);
}

export function describeRecord(record: DeliveryRecord): string[] {
  const summary = fields({
    id: record.id,
    kind: record.kind,
    status: statusOf(record),
    'order id': record.result?.orderId,
    url: record.url,
    endpoint: record.endpointId,
    account: record.account,
    'event type': record.eventType,
    reference: record.reference,
    policy: record.policy,
    attempts: `${record.attemptCount} of ${record.maxAttempts} in round ${record.round}`,
    'next attempt': record.nextAttemptAt,
    created: record.createdAt,
    body: excerpt(record.body),
  });
  if (record.attempts.length === 0) return summary;
  const attempts = record.attempts.map((attempt) => [
    attempt.round,
    attempt.number,
    attempt.startedAt,
    formatDuration(attempt.durationMs),
    `${describeAttempt(attempt)} ${excerpt(attempt.responseBody ?? '')}`,
  ]);
  return [...summary, '', ...table([['ROUND', 'ATTEMPT', 'STARTED', 'TOOK', 'OUTCOME'], ...attempts])];
}

function excerpt(text: string): string {
  return text.length > EXCERPT_LENGTH ? `${text.slice(0, EXCERPT_LENGTH)}… (all of it with --json)` : text;
}
