import { type DeliveryRecord, isSettled } from '../../src/core/delivery';
import type { Arrival } from './flaky-receiver';

export interface Accepted {
  id: string;
  body: string;
  wasAskedToCancel: boolean;
}

export const FAULTS = ['lost', 'stuck', 'postedAfterEnd', 'overMaxAttempts', 'logDisagrees'] as const;
export type Fault = (typeof FAULTS)[number];

/** What is wrong with one delivery, by the receiver's records and the log's. */
export function faultsOf(accepted: Accepted, record: DeliveryRecord | undefined, arrivals: Arrival[]): Fault[] {
  if (!record) return ['lost'];
  const { kind, status, reason, attempts, maxAttempts } = record;
  const lastRound = attempts.filter(({ round }) => round === record.round);
  const gaveUpRightly =
    reason === 'exhausted' ? lastRound.length === maxAttempts : lastRound.at(-1)?.statusCode === 422;
  const checks: Record<Fault, boolean> = {
    lost:
      (status === 'success' && !arrivals.some((arrival) => arrival.accepted)) ||
      (status === 'permanently_failed' && !gaveUpRightly) ||
      (status === 'cancelled' && !accepted.wasAskedToCancel),
    stuck: !isSettled(record),
    postedAfterEnd:
      kind === 'submission' && isSettled(record) && arrivals.some(({ at }) => at > Date.parse(record.updatedAt)),
    // An order's every request is in the log, even across a crash. A webhook's extra ones are counted as duplicates.
    overMaxAttempts:
      attempts.some(({ number }) => number > maxAttempts) ||
      (kind === 'submission' && arrivals.length > attempts.length),
    logDisagrees:
      record.body !== accepted.body ||
      arrivals.some(({ body }) => body !== accepted.body) ||
      attempts.filter(({ statusCode }) => statusCode !== null).length > arrivals.length ||
      // Whoever releases a card trusts that an order which was placed is never shown as certainly unsent.
      (kind === 'submission' &&
        status !== 'success' &&
        !record.mayHaveArrived &&
        arrivals.some((arrival) => arrival.accepted)),
  };
  return FAULTS.filter((fault) => checks[fault]);
}

/** Requests that the log does not know of, because a crash made an attempt again. */
export function duplicatesOf(record: DeliveryRecord | undefined, arrivals: Arrival[]): number {
  return Math.max(0, arrivals.length - (record?.attempts.length ?? 0));
}
