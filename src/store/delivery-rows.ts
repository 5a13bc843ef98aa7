import type { Attempt, DeliveryState } from '../core/delivery';
import type { Policy } from '../core/policy-schema';
import type { DeliveryRequest } from '../core/request';
import { toIso } from '../core/time';
import { presentState } from '../core/transitions';
import type { Row } from './tables';

/** The part of a request that is neither its body nor in its state. */
export interface RequestOptions extends Pick<DeliveryRequest, 'contentType' | 'headers' | 'notify'> {
  policy: Policy;
  /** What was asked for, while `policy` only stands in for one that the admitting worker lacked. */
  unresolved?: Pick<DeliveryRequest, 'policy' | 'maxAttempts'>;
}

export function toState(row: Row<'deliveries'>): DeliveryState {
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
export function toPresentState(row: Row<'deliveries'>): DeliveryState {
  const retries = row.pendingRetry === null ? [] : [{ ...JSON.parse(row.pendingRetry), type: 'retry' }];
  return presentState(toState(row), retries, Date.now());
}

type StateColumns = Omit<Row<'deliveries'>, 'pendingRetry' | 'announcementOwed' | 'hasPlace' | 'lookAgainAt'>;

export function fromState({ waitingFor: _, ...state }: DeliveryState): StateColumns {
  return {
    ...state,
    nextAttemptAt: state.nextAttemptAt === null ? null : Date.parse(state.nextAttemptAt),
    expiresAt: state.expiresAt === null ? null : Date.parse(state.expiresAt),
    mayHaveArrived: Number(state.mayHaveArrived),
    sendingSince: state.sendingSince ? Date.parse(state.sendingSince) : null,
    result: state.result && JSON.stringify(state.result),
    createdAt: Date.parse(state.createdAt),
    updatedAt: Date.parse(state.updatedAt),
  };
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

export function fromAttempt(deliveryId: string, { error, ...attempt }: Attempt): Row<'attempts'> {
  return {
    ...attempt,
    deliveryId,
    startedAt: Date.parse(attempt.startedAt),
    errorCode: error?.code ?? null,
    errorMessage: error?.message ?? null,
    mayHaveArrived: Number(attempt.mayHaveArrived),
    // As bytes, because PostgreSQL's text cannot hold a NUL.
    responseBody: attempt.responseBody === null ? null : Buffer.from(attempt.responseBody),
  };
}
