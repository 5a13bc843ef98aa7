export const KINDS = ['webhook', 'submission'] as const;
export const STATUSES = ['pending', 'failed', 'permanently_failed', 'success', 'cancelled'] as const;
/** The statuses in which an attempt is still to come. */
export const WAITING_STATUSES = ['pending', 'failed'] as const;

export const REASONS = [
  'exhausted',
  'rejected',
  'malformed_response',
  'endpoint_inactive',
  'webhooks_unsupported',
  'account_mismatch',
  'blocked_destination',
  'terminated',
  'expired',
  'erased',
] as const;

export const ATTEMPT_ERROR_CODES = [
  'dns',
  'refused',
  'unreachable',
  'reset',
  'tls',
  'timeout',
  'blocked',
  'proxy',
  'oauth2',
  'protocol',
  'malformed_response',
  'interrupted',
  'network',
] as const;

export const WAITS = ['concurrency', 'rate_limit', 'retry_after', 'ordering'] as const;

/** The account whose endpoints receive the operator's alerts. */
export const OPERATOR_ACCOUNT = '_operator';

export type Kind = (typeof KINDS)[number];
export type Status = (typeof STATUSES)[number];
export type Reason = (typeof REASONS)[number];
export type WaitingFor = (typeof WAITS)[number];
export type AttemptErrorCode = (typeof ATTEMPT_ERROR_CODES)[number];

export interface AttemptError {
  code: AttemptErrorCode;
  message: string;
}

export interface Attempt {
  round: number;
  number: number;
  url: string;
  startedAt: string;
  durationMs: number;
  statusCode: number | null;
  error: AttemptError | null;
  /** No whole answer came back; or, for an order, one that does not rule out that it was placed. */
  mayHaveArrived: boolean;
  location: string | null;
  /** The first 16 KiB of the answer. */
  responseBody: string | null;
}

/** The answer that settled a submission. `orderId` is null unless it succeeded. */
export interface SubmissionResult {
  orderId: string | null;
  statusCode: number;
  /** The first 64 KiB of the answer, as text. */
  body: string;
}

export interface DeliveryState {
  id: string;
  kind: Kind;
  status: Status;
  reason: Reason | null;
  /** Null only while the endpoint is unknown. */
  url: string | null;
  endpointId: string | null;
  account: string | null;
  eventType: string | null;
  reference: string | null;
  orderingKey: string | null;
  /** The policy's name, or `custom`. */
  policy: string;
  round: number;
  /** Attempts that have ended in this round. */
  attemptCount: number;
  maxAttempts: number;
  nextAttemptAt: string | null;
  /** Why no attempt is being made although one is due. */
  waitingFor: WaitingFor | null;
  expiresAt: string | null;
  /** Some attempt, in any round, may have arrived. Once true, it stays true. */
  mayHaveArrived: boolean;
  /** When an order's request began that is still under way. */
  sendingSince: string | null;
  /** Why the latest attempt of this round failed, in one sentence. */
  lastError: string | null;
  result: SubmissionResult | null;
  createdAt: string;
  updatedAt: string;
  /** Grows by one with every change. */
  revision: number;
}

export interface DeliveryRecord extends DeliveryState {
  body: string;
  /** The workflow that holds it: its own, or its batch's. */
  workflowId: string;
  /** A cancel has been accepted, and waits for the attempt that is under way. */
  isCancelPending: boolean;
  /** The latest ones, oldest first. */
  attempts: Attempt[];
  /** Leads to older attempts, if there are any. */
  attemptsCursor: string | null;
  /** The attempts left in this round, should each fail at once, until it expires; times are before jitter. */
  upcoming: { number: number; at: string }[];
}

/** No attempt is scheduled. */
export function isSettled({ status }: DeliveryState): boolean {
  return status !== 'pending' && status !== 'failed';
}

/** Settled in a way that closes the workflow. */
export function isFinal({ status }: DeliveryState): boolean {
  return status === 'success' || status === 'cancelled';
}

export function hasExpired({ expiresAt }: DeliveryState, now: number): boolean {
  return expiresAt !== null && Date.parse(expiresAt) <= now;
}

/**
 * Whether an order's state dates from release 0.1.0, which took any answer as proof that it was not placed. Histories
 * cannot be migrated, so only the log knows better.
 */
export function mayHideDoubt(state: DeliveryState): boolean {
  const isAllClear = state.kind === 'submission' && state.status !== 'success' && !state.mayHaveArrived;
  return isAllClear && state.sendingSince === undefined;
}

/** Of the answers that name no order, only a 4xx says that it was not placed: the rest can follow the placing. */
export function mayHavePlaced(statusCode: number): boolean {
  return statusCode < 400 || statusCode >= 500;
}
