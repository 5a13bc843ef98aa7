import type { Kind } from './delivery';

export const DEFAULT_TASK_QUEUE = 'postrider';

/** Where attempts at slow destinations run, so that they take no slot from a healthy one. */
export function overflowQueue(taskQueue: string): string {
  return `${taskQueue}-overflow`;
}

/** Where batches wait until a worker has room for them. */
export function batchQueue(taskQueue: string): string {
  return `${taskQueue}-batches`;
}

export const BATCH_WORKFLOW = 'deliveryBatch';

export const WORKFLOW_TYPES = {
  webhook: 'webhookDelivery',
  submission: 'orderSubmission',
} as const satisfies Record<Kind, string>;

export const SIGNALS = {
  retry: 'retry',
  cancel: 'cancel',
  /** To a delivery: its endpoint or account has changed. */
  recheck: 'recheck',
  /** To a delivery: where the log stands, after an attempt that Temporal retried or an outcome that came late. */
  progress: 'progress',
  /** To a delivery in a line: its turn has come. */
  call: 'call',
  /** To a delivery: a caller's workflow wants to be woken when it settles. */
  watch: 'watch',
  /** To a job. */
  stop: 'stop',
  /** To a destination's alert watch. */
  wake: 'wake',
} as const;

export const STATUS_QUERY = 'status';
/** What a delivery's run knows, for bringing the log into agreement with it. */
export const KNOWN_QUERY = 'known';

/** The type of the failure that a workflow closes with when nobody retried it. Its details hold the state. */
export const PERMANENTLY_FAILED = 'PermanentlyFailed';

/** Each search attribute, and the field of the state that it shows. */
export const SEARCH_ATTRIBUTES = {
  DeliveryStatus: 'status',
  DeliveryPolicy: 'policy',
  DeliveryAccount: 'account',
  DeliveryEndpoint: 'endpointId',
} as const;

/** The memo that a run writes each time that it stays open as permanently failed. */
export function failureMemo(round: number, message: string): { lastFailure: string } {
  return { lastFailure: `Round ${round}: ${message}` };
}

/** The last round that a run's memo shows as permanently failed; 0 if none. */
export function failedRoundIn(memo: Record<string, unknown> | undefined): number {
  return Number(/^Round (\d+):/.exec(String(memo?.lastFailure))?.[1] ?? 0);
}
