import {
  type Attempt,
  type DeliveryState,
  hasExpired,
  isFinal,
  isSettled,
  mayHavePlaced,
  type Reason,
  STATUSES,
  type Status,
} from './delivery';
import { PostriderError } from './errors';
import type { DeliveryRequest } from './request';
import { toIso } from './time';
import type { Verdict } from './verdict';

export interface RetryCondition {
  /** Do nothing unless the delivery is in this round, so that a double click retries once. */
  ifRound?: number;
  /** Do nothing unless the delivery has one of these statuses when the signal takes effect. */
  ifStatus?: readonly Status[];
  /** The revision that its sender knew. */
  seenRevision?: number;
}

/** `by` is who sent it, if the signal says. */
export type Command = (({ type: 'retry' } & RetryCondition) | { type: 'cancel' }) & { by?: string };

/** A retry that was not asked of a success must not resend one that it races with. */
const UNDELIVERED = STATUSES.filter((status) => status !== 'success');
const OPEN = UNDELIVERED.filter((status) => status !== 'cancelled');

/** What a retry carries once it has been accepted for `seen`, which may move on before the signal takes effect. */
export function retryOf(seen: DeliveryState, asked: RetryCondition): RetryCondition {
  // An attempt that fails meanwhile changes the status, and is no reason to drop the retry.
  const ifStatus = isFinal(seen) ? [seen.status] : [...new Set([...(asked.ifStatus ?? UNDELIVERED), ...OPEN])];
  return { ifRound: seen.round, ifStatus, seenRevision: seen.revision };
}

type Identity = Pick<DeliveryState, 'id' | 'kind' | 'policy' | 'maxAttempts' | 'createdAt'>;

export function initialState(identity: Identity, request: Partial<DeliveryRequest>): DeliveryState {
  return {
    id: identity.id,
    kind: identity.kind,
    status: 'pending',
    reason: null,
    url: request.url ?? null,
    endpointId: request.endpointId ?? null,
    account: request.account ?? null,
    eventType: request.eventType ?? null,
    reference: request.reference ?? null,
    orderingKey: request.orderingKey ?? null,
    policy: identity.policy,
    round: 1,
    attemptCount: 0,
    maxAttempts: identity.maxAttempts,
    nextAttemptAt: identity.createdAt,
    waitingFor: null,
    expiresAt: request.expiresAt ?? null,
    mayHaveArrived: false,
    sendingSince: null,
    lastError: null,
    result: null,
    createdAt: identity.createdAt,
    updatedAt: identity.createdAt,
    revision: 0,
  };
}

/** The table of statuses and signals. */
export function takes(state: DeliveryState, type: Command['type']): boolean {
  return type === 'retry' ? state.kind === 'webhook' || !isFinal(state) : state.status !== 'success';
}

export function assertAccepts(state: DeliveryState, type: Command['type']): void {
  if (takes(state, type)) return;
  const was = state.status === 'success' ? 'has been delivered' : 'was cancelled';
  const next = type === 'retry' ? 'retried. Submit it anew if it should be posted again' : 'cancelled';
  throw new PostriderError('invalid_state', `The ${state.kind} ${state.id} ${was}, so it cannot be ${next}.`);
}

/** The state once `commands` and the expiry time have had their effect; the same object if they have none. */
export function afterCommands(state: DeliveryState, commands: readonly Command[], now: number): DeliveryState {
  return applyCommands(state, commands, now).next;
}

/** `taken` are the commands that had an effect. */
export function applyCommands(
  state: DeliveryState,
  commands: readonly Command[],
  now: number,
): { next: DeliveryState; taken: Command[] } {
  let next = hasExpired(state, now) && !isFinal(state) ? cancelled(state, 'expired') : state;
  const taken: Command[] = [];
  for (const command of commands) {
    const hasEffect =
      command.type === 'cancel'
        ? next.status !== 'cancelled'
        : meets(next, command) && (next === state || next.status !== 'pending');
    if (!takes(next, command.type) || !hasEffect) continue;
    next = command.type === 'cancel' ? cancelled(next, null) : newRound(next, now);
    taken.push(command);
  }
  return { next: next === state ? state : revised(state, next, now), taken };
}

export function meets(state: DeliveryState, condition: RetryCondition): boolean {
  const { ifRound = state.round, ifStatus = UNDELIVERED } = condition;
  return ifRound === state.round && ifStatus.includes(state.status);
}

/**
 * An order's answer may have placed it, and be one that its policy does not repeat. Posting it again is then for someone
 * who has seen that answer to decide, so a retry from before it lapses.
 */
export function hasLapsed({ result, revision }: DeliveryState, command: Command): boolean {
  if (command.type !== 'retry' || result === null || result.orderId !== null) return false;
  return mayHavePlaced(result.statusCode) && (command.seenRevision ?? revision) < revision;
}

/**
 * The state now, for every reader. A retry that is on its way shows as its new round, so that nobody takes the old
 * round's end for its result. An end shows only once it is in the log.
 */
export function presentState(state: DeliveryState, commands: readonly Command[], now: number): DeliveryState {
  const standing = commands.filter((command) => !hasLapsed(state, command));
  const next = afterCommands(state, standing, now);
  return isSettled(next) ? state : next;
}

function newRound(state: DeliveryState, now: number): DeliveryState {
  return {
    ...state,
    status: 'pending',
    reason: null,
    round: state.round + 1,
    attemptCount: 0,
    nextAttemptAt: toIso(now),
    // Whoever retries an expired webhook wants it sent.
    expiresAt: hasExpired(state, now) ? null : state.expiresAt,
    lastError: null,
    result: null,
  };
}

/** The state when the delivery cannot be attempted at all; the same object if it has settled. */
export function afterRefusal(state: DeliveryState, reason: Reason, now: number): DeliveryState {
  if (isSettled(state)) return state;
  const status = reason === 'erased' ? 'cancelled' : 'permanently_failed';
  return revised(state, { status, reason, nextAttemptAt: null }, now);
}

/** The state once `attempt` has ended. `waitMs` is the wait that follows it if another attempt is due. */
export function afterAttempt(state: DeliveryState, attempt: Attempt, verdict: Verdict, waitMs: number): DeliveryState {
  const endedAt = Date.parse(attempt.startedAt) + attempt.durationMs;
  const reason = verdict.outcome === 'retry' && attempt.number >= state.maxAttempts ? 'exhausted' : verdict.reason;
  const status = verdict.outcome === 'success' ? 'success' : reason ? 'permanently_failed' : 'failed';
  const changes: Partial<DeliveryState> = {
    status,
    reason: reason ?? null,
    url: attempt.url,
    attemptCount: attempt.number,
    nextAttemptAt: status === 'failed' ? toIso(endedAt + waitMs) : null,
    mayHaveArrived: state.mayHaveArrived || attempt.mayHaveArrived,
    sendingSince: null,
    lastError: status === 'success' ? null : (attempt.error?.message ?? `The receiver answered ${attempt.statusCode}.`),
    result: verdict.result ?? null,
  };
  return revised(state, changes, endedAt);
}

function cancelled(state: DeliveryState, reason: Reason | null): DeliveryState {
  return { ...state, status: 'cancelled', reason, nextAttemptAt: null };
}

export function revised(state: DeliveryState, changes: Partial<DeliveryState>, now: number): DeliveryState {
  return { ...state, ...changes, updatedAt: toIso(now), revision: state.revision + 1 };
}
