import type { AttemptErrorCode, DeliveryRecord } from '../../src/core/delivery';
import type { Outage, Part } from './cluster';
import type { Arrival } from './flaky-receiver';

/** How long a sender may take to record an answer, on a busy machine where every part is up. */
const RECORD_MS = 5000;
/** How long a sender may take to notice that a part is back. */
const RECONNECT_MS = 15_000;
const IN_TRANSIT_MS = 1000;
const SENDERS: readonly Part[] = ['worker', 'api'];

/** A delivery as the harness knows it. */
export interface Accepted {
  id: string;
  body: string;
  /** Its destination and ordering key, if it has one. */
  sequence?: string;
  wasAskedToCancel: boolean;
  /** The harness's one retry. Unless it was confirmed, it may have landed at any later time. */
  retry?: { askedAt: number; confirmedAt: number | null };
}

/** All that is known of one delivery. Only `record` is the product's own word. */
export interface Evidence {
  accepted: Accepted;
  record: DeliveryRecord;
  arrivals: Arrival[];
  /** Oldest first. */
  outages: Outage[];
}

/** Whether the sender must have had this answer. The log's claim to have missed one counts only with a witness. */
export function wasHeard(arrival: Arrival, { record, outages }: Evidence): boolean {
  const { at, answeredAt, wasLastOnConnection } = arrival;
  if (answeredAt === null) return false;
  // A frozen sender reads its answer only once the others have given it up for lost.
  const isFrozenOut = ({ isFreeze, killedAt }: Outage) =>
    isFreeze && at < killedAt + IN_TRANSIT_MS && killedAt < answeredAt + IN_TRANSIT_MS;
  if (outages.some(isFrozenOut)) return false;
  const claims = (code: AttemptErrorCode): boolean =>
    record.attempts.some(({ error, startedAt }) => error?.code === code && Date.parse(startedAt) <= at);
  // A sender that stalls past its time limit drops the connection with the answer unread.
  if (claims('timeout') && wasLastOnConnection) return false;
  return !(claims('interrupted') && couldLoseAnswer(at, answeredAt, outages));
}

/** The parts that were down at some time from `from` until a sender could record what it learnt at `to`. */
export function partsDownAround(from: number, to: number, outages: Outage[]): Part[] {
  const parts: Part[] = [];
  let recordedBy = to + RECORD_MS;
  for (const { part, killedAt, upAt } of outages) {
    // A dead sender's last request can still be on its way. Its replacement has nothing to do with it.
    const feltUntil = SENDERS.includes(part) ? killedAt + RECORD_MS : upAt + RECONNECT_MS;
    if (killedAt > recordedBy || feltUntil < from) continue;
    parts.push(part);
    recordedBy = Math.max(recordedBy, feltUntil);
  }
  return parts;
}

/** An answer is safe in either the database or Temporal, so a living sender loses it only when cut off from both. */
function couldLoseAnswer(at: number, answeredAt: number, outages: Outage[]): boolean {
  const down = partsDownAround(at, answeredAt, outages);
  return down.some((part) => SENDERS.includes(part)) || (down.includes('postgres') && down.includes('temporal'));
}
