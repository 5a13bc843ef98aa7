import type { Attempt, DeliveryState } from '../core/delivery';
import type { Policy } from '../core/policy-schema';
import type { DeliveryRequest } from '../core/request';
import { toIso } from '../core/time';
import { presentState } from '../core/transitions';
import type { Columns } from './sets';
import type { Row } from './tables';

/** The part of a request that is neither its body nor in its state. */
export interface RequestOptions extends Pick<DeliveryRequest, 'contentType' | 'headers' | 'notify' | 'traceparent'> {
  policy: Policy;
  /** What was asked for, while `policy` only stands in for one that the admitting worker lacked. */
  unresolved?: Pick<DeliveryRequest, 'policy' | 'maxAttempts'>;
}

export function toState(row: StateColumns): DeliveryState {
  return {
    id: row.id,
    kind: row.kind,
    status: row.status,
    reason: row.reason,
    url: row.url,
    endpointId: row.endpointId,
    account: row.account,
    eventType: row.eventType,
    reference: row.reference,
    orderingKey: row.orderingKey,
    policy: row.policy,
    round: row.round,
    attemptCount: row.attemptCount,
    maxAttempts: row.maxAttempts,
    nextAttemptAt: row.nextAttemptAt === null ? null : toIso(row.nextAttemptAt),
    waitingFor: null,
    expiresAt: row.expiresAt === null ? null : toIso(row.expiresAt),
    mayHaveArrived: row.mayHaveArrived === 1,
    sendingSince: row.sendingSince === null ? null : toIso(row.sendingSince),
    lastError: row.lastError,
    result: row.result === null ? null : JSON.parse(row.result),
    createdAt: toIso(row.createdAt),
    updatedAt: toIso(row.updatedAt),
    revision: row.revision,
  };
}

/** The state as people see it. */
export function toPresentState(row: StateColumns & Pick<Row<'deliveries'>, 'pendingRetry'>): DeliveryState {
  const retries = row.pendingRetry === null ? [] : [{ ...JSON.parse(row.pendingRetry), type: 'retry' }];
  return presentState(toState(row), retries, Date.now());
}

export type StateColumns = Pick<Row<'deliveries'>, Exclude<keyof DeliveryState, 'waitingFor'>>;

export const IDENTITY_COLUMNS = {
  ...{ id: 'text', kind: 'text', endpointId: 'text', account: 'text', eventType: 'text', reference: 'text' },
  ...{ orderingKey: 'text', createdAt: 'bigint' },
} satisfies Columns<StateColumns>;

export const CHANGING_COLUMNS = {
  ...{ status: 'text', reason: 'text', url: 'text', policy: 'text', round: 'integer', attemptCount: 'integer' },
  ...{ maxAttempts: 'integer', nextAttemptAt: 'bigint', expiresAt: 'bigint', mayHaveArrived: 'integer' },
  ...{ sendingSince: 'bigint', lastError: 'text', result: 'text', updatedAt: 'bigint', revision: 'integer' },
} satisfies Required<Columns<Omit<StateColumns, keyof typeof IDENTITY_COLUMNS>>>;

export const ATTEMPT_COLUMNS = {
  ...{ deliveryId: 'text', round: 'integer', number: 'integer', url: 'text', startedAt: 'bigint' },
  ...{ durationMs: 'integer', statusCode: 'integer', errorCode: 'text', errorMessage: 'text' },
  ...{ mayHaveArrived: 'integer', location: 'text', responseBody: 'bytea' },
} satisfies Required<Columns<Row<'attempts'>>>;

export function fromState(state: DeliveryState): StateColumns {
  return {
    id: state.id,
    kind: state.kind,
    status: state.status,
    reason: state.reason,
    url: state.url,
    endpointId: state.endpointId,
    account: state.account,
    eventType: state.eventType,
    reference: state.reference,
    orderingKey: state.orderingKey,
    policy: state.policy,
    round: state.round,
    attemptCount: state.attemptCount,
    maxAttempts: state.maxAttempts,
    nextAttemptAt: state.nextAttemptAt === null ? null : Date.parse(state.nextAttemptAt),
    expiresAt: state.expiresAt === null ? null : Date.parse(state.expiresAt),
    mayHaveArrived: Number(state.mayHaveArrived),
    sendingSince: state.sendingSince ? Date.parse(state.sendingSince) : null,
    lastError: state.lastError,
    result: state.result && JSON.stringify(state.result),
    createdAt: Date.parse(state.createdAt),
    updatedAt: Date.parse(state.updatedAt),
    revision: state.revision,
  };
}

/** The batch that still owns the delivery, if one does. */
export function batchOf({ batchId, takenAt }: Row<'deliveries'>): string | null {
  return takenAt === null ? batchId : null;
}

export function toAttempt(row: Row<'attempts'>): Attempt {
  return {
    round: row.round,
    number: row.number,
    url: row.url,
    startedAt: toIso(row.startedAt),
    durationMs: row.durationMs,
    statusCode: row.statusCode,
    error: row.errorCode && { code: row.errorCode, message: row.errorMessage ?? '' },
    mayHaveArrived: row.mayHaveArrived === 1,
    location: row.location,
    responseBody: row.responseBody?.toString() ?? null,
  };
}

export function fromAttempt(deliveryId: string, attempt: Attempt): Row<'attempts'> {
  return {
    deliveryId,
    round: attempt.round,
    number: attempt.number,
    url: attempt.url,
    startedAt: Date.parse(attempt.startedAt),
    durationMs: attempt.durationMs,
    statusCode: attempt.statusCode,
    errorCode: attempt.error?.code ?? null,
    errorMessage: attempt.error?.message ?? null,
    mayHaveArrived: Number(attempt.mayHaveArrived),
    location: attempt.location,
    // As bytes, because PostgreSQL's text cannot hold a NUL.
    responseBody: attempt.responseBody === null ? null : Buffer.from(attempt.responseBody),
  };
}
