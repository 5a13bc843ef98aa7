import type { Attempt, DeliveryRecord, DeliveryState } from '../../core/delivery';
import { formatDuration } from '../../core/time';
import { fields, table } from '../output';

const EXCERPT_LENGTH = 200;

function statusOf({ status, reason }: DeliveryState): string {
  return reason ? `${status} (${reason})` : status;
}

/** Why an order that has not succeeded may exist all the same: for a list, and in full. */
function doubtOf({
  kind,
  status,
  mayHaveArrived,
  sendingSince,
}: DeliveryState): { brief: string; full: string } | null {
  if (kind !== 'submission' || status === 'success') return null;
  if (mayHaveArrived) {
    return {
      brief: 'may have arrived',
      full: 'It may have arrived. Look for it at the receiver before you retry or cancel.',
    };
  }
  if (sendingSince) return { brief: 'request under way', full: 'Not known yet: a request is under way.' };
  return null;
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
      [statusOf(state), doubtOf(state)?.brief, state.waitingFor && `waiting for ${state.waitingFor}`]
        .filter(Boolean)
        .join(', '),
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
    'was it placed': doubtOf(record)?.full,
    'sending since': record.sendingSince,
    batch: record.workflowId === record.id ? null : record.workflowId,
    url: record.url,
    endpoint: record.endpointId,
    account: record.account,
    'event type': record.eventType,
    reference: record.reference,
    'ordering key': record.orderingKey,
    policy: record.policy,
    attempts: `${record.attemptCount} of ${record.maxAttempts} in round ${record.round}`,
    'next attempt': record.nextAttemptAt,
    'waiting for': record.waitingFor,
    created: record.createdAt,
    body: excerpt(record.body),
  });
  if (record.attempts.length === 0) return summary;
  const older =
    record.attemptsCursor &&
    `For older ones: postrider deliveries attempts ${record.id} --cursor ${record.attemptsCursor}`;
  return [...summary, '', ...describeAttempts(record.attempts), ...(older ? [older] : [])];
}

export function describeAttempts(attempts: Attempt[]): string[] {
  const rows = attempts.map((attempt) => [
    attempt.round,
    attempt.number,
    attempt.startedAt,
    formatDuration(attempt.durationMs),
    `${describeAttempt(attempt)} ${excerpt(attempt.responseBody ?? '')}`,
  ]);
  return table([['ROUND', 'ATTEMPT', 'STARTED', 'TOOK', 'OUTCOME'], ...rows]);
}

export function excerpt(text: string): string {
  return text.length > EXCERPT_LENGTH ? `${text.slice(0, EXCERPT_LENGTH)}… (all of it with --json)` : text;
}
