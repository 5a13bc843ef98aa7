import { type DeliveryRecord, isSettled } from '../../src/core/delivery';
import { type Accepted, type Evidence, partsDownAround, wasHeard } from './evidence';
import type { Arrival, Reply } from './flaky-receiver';

export const FAULTS = ['lost', 'stuck', 'outOfOrder', 'postedAfterEnd', 'overMaxAttempts', 'logDisagrees'] as const;
export type Fault = (typeof FAULTS)[number];

/** The replies after which no attempt follows unless someone asks for a retry. */
const FAILS_FOR_GOOD: readonly Reply[] = ['refuse', 'omit_id', 'redirect'];

/** What is wrong with one delivery, by the records of the receiver, the harness and the log. */
export function faultsOf(evidence: Evidence): Fault[] {
  const { accepted, record, arrivals } = evidence;
  const { status, attempts, maxAttempts } = record;
  const isOrder = record.kind === 'submission';
  const checks: Partial<Record<Fault, boolean>> = {
    lost:
      (status === 'success' && !arrivals.some(({ reply }) => reply === 'accept')) ||
      (status === 'permanently_failed' && !gaveUpRightly(evidence)) ||
      (status === 'cancelled' && !accepted.wasAskedToCancel),
    stuck: !isSettled(record),
    postedAfterEnd: isOrder && (wasPostedAfterAnswer(evidence) || wasPostedAfterSettling(evidence)),
    // An order's every request is in the log, even across a crash. A webhook's extra ones are counted as duplicates.
    overMaxAttempts:
      attempts.some(({ number }) => number > maxAttempts) ||
      (isOrder && arrivals.length > Math.min(attempts.length, maxAttempts * (accepted.retry ? 2 : 1))),
    logDisagrees:
      record.body !== accepted.body ||
      arrivals.some(({ body }) => body !== accepted.body) ||
      attempts.filter(({ statusCode }) => statusCode !== null).length > arrivals.length ||
      (isOrder && (hidesSuccess(evidence) || misstatesDoubt(evidence))),
  };
  return FAULTS.filter((fault) => checks[fault]);
}

/** Those that arrived before an earlier one of their key had had its last request. `accepted` is in order of answers. */
export function outOfOrder(accepted: Accepted[], arrivals: Map<string, Arrival[]>): string[] {
  const lastAt = new Map<string, number>();
  return accepted.flatMap(({ id, sequence, retry }) => {
    if (sequence === undefined) return [];
    // A retry may have sent it to the back.
    const times = (arrivals.get(id) ?? []).map(({ at }) => at).filter((at) => !retry || at < retry.askedAt);
    const before = lastAt.get(sequence) ?? 0;
    lastAt.set(sequence, Math.max(before, ...times));
    return times.some((at) => at < before) ? [id] : [];
  });
}

/** Requests that the log does not know of, because a crash made an attempt again. */
export function duplicatesOf(record: DeliveryRecord, arrivals: Arrival[]): number {
  return Math.max(0, arrivals.length - record.attempts.length);
}

function gaveUpRightly({ record, arrivals }: Evidence): boolean {
  const lastRound = record.attempts.filter(({ round }) => round === record.round);
  if (record.reason === 'exhausted') return lastRound.length === record.maxAttempts;
  const isByAnswer = record.reason === 'rejected' || record.reason === 'malformed_response';
  return isByAnswer && arrivals.some(({ reply }) => FAILS_FOR_GOOD.includes(reply));
}

/** A request followed an answer that ended the order, and the harness's retry does not account for it. */
function wasPostedAfterAnswer(evidence: Evidence): boolean {
  let { retry } = evidence.accepted;
  for (const [index, arrival] of evidence.arrivals.entries()) {
    const { reply, answeredAt } = arrival;
    const endsIt = reply === 'accept' || FAILS_FOR_GOOD.includes(reply);
    if (!endsIt || answeredAt === null || !wasHeard(arrival, evidence)) continue;
    const repost = evidence.arrivals.slice(index + 1).find(({ at }) => at >= answeredAt);
    if (!repost) continue;
    if (reply === 'accept' || !retry || retry.askedAt > repost.at) return true;
    // Whoever asked before an answer that may have placed the order did not know of it, so that retry lapses.
    if (reply !== 'refuse' && retry.confirmedAt !== null && retry.confirmedAt < answeredAt) return true;
    retry = undefined;
  }
  return false;
}

/** No answer marks a cancel, so that end is taken from the log. */
function wasPostedAfterSettling({ record, arrivals }: Evidence): boolean {
  return isSettled(record) && arrivals.some(({ at }) => at > Date.parse(record.updatedAt));
}

function hidesSuccess(evidence: Evidence): boolean {
  const { record, arrivals } = evidence;
  return record.status !== 'success' && arrivals.some((each) => each.reply === 'accept' && wasHeard(each, evidence));
}

/** Whoever releases a card trusts `mayHaveArrived` when it is false, and asks the merchant when it is true. */
function misstatesDoubt(evidence: Evidence): boolean {
  const { record, arrivals, outages } = evidence;
  const success = record.status === 'success' && arrivals.findLast(({ reply }) => reply === 'accept');
  const isClear = (each: Arrival): boolean => each === success || (each.reply === 'refuse' && each.answeredAt !== null);
  if (!arrivals.every(isClear)) return !record.mayHaveArrived;
  if (!record.mayHaveArrived || !arrivals.every((each) => wasHeard(each, evidence))) return false;
  // A sender cannot tell whether a request that a crash or its time limit cut short had gone out.
  const cutShort = record.attempts.filter(({ error, startedAt, durationMs }) => {
    const from = Date.parse(startedAt);
    if (error?.code === 'interrupted') return partsDownAround(from, from + durationMs, outages).length > 0;
    return error?.code === 'timeout';
  });
  return cutShort.length === 0 || record.attempts.length <= arrivals.length;
}
