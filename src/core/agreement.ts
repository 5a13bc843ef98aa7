import type { Attempt, DeliveryState } from './delivery';
import type { Policy } from './policy-schema';
import { revised } from './transitions';

/** What a run knows of its delivery: things that have happened, never ones that it intends. */
export interface Known {
  state: DeliveryState;
  policy?: Policy;
  /** The attempt that led to `state`, if the log may lack it. */
  attempt?: Attempt;
  /** Whether the operator and the caller have been told all that there is to tell of `state`. */
  isAnnounced?: boolean;
  /** It makes no attempt until it is called. */
  awaitsCall?: boolean;
  watchers?: Watcher[];
}

/** A caller's workflow that waits for the delivery to settle, and the signal that wakes it. */
export interface Watcher {
  workflowId: string;
  signal: string;
}

/** The state that the log should hold, given what a run knows; the same object if it holds that already. */
export function agreedState(logged: DeliveryState, known: DeliveryState): DeliveryState {
  const mayHaveArrived = logged.mayHaveArrived || known.mayHaveArrived;
  if (known.revision > logged.revision && !outranks(logged, known)) {
    return { ...known, mayHaveArrived, sendingSince: null };
  }
  if (outranks(known, logged)) {
    const { status, reason, lastError, result } = known;
    const end = { status, reason, lastError, result, mayHaveArrived, nextAttemptAt: null, sendingSince: null };
    const attemptCount = Math.max(logged.attemptCount, known.round === logged.round ? known.attemptCount : 0);
    return revised(
      logged,
      { ...end, attemptCount },
      Math.max(Date.parse(known.updatedAt), Date.parse(logged.updatedAt)),
    );
  }
  return mayHaveArrived === logged.mayHaveArrived ? logged : { ...logged, mayHaveArrived };
}

/** Whatever their revisions, a success beats a cancel, and both beat the rest. Only a webhook has rounds after them. */
function outranks(state: DeliveryState, other: DeliveryState): boolean {
  const rank = ({ status }: DeliveryState) => ['cancelled', 'success'].indexOf(status);
  return rank(state) > rank(other) && (state.kind === 'submission' || state.round >= other.round);
}
