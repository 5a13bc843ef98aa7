import {
  CancellationScope,
  defineQuery,
  defineSignal,
  setDefaultSignalHandler,
  setHandler,
} from '@temporalio/workflow';
import { type DeliveryState, STATUSES } from '../src/core/delivery';
import { SIGNALS, STATUS_QUERY } from '../src/core/temporal-names';
import type { Command, RetryCondition } from '../src/core/transitions';

const DESCRIPTIONS = {
  [SIGNALS.retry]: 'Start a new round now, with the attempt counter reset. Needs no input.',
  [SIGNALS.cancel]: 'Stop this delivery. A request in flight may still succeed. Needs no input.',
  [SIGNALS.recheck]: "Postrider's own: the endpoint or the account has changed.",
  [SIGNALS.progress]: "Postrider's own: an attempt under the retry policy has failed.",
};

interface Listener {
  status(): DeliveryState;
  progress(state: DeliveryState): void;
}

/** A delivery's signals and its query. Handlers only take note; the workflow acts between attempts. */
export class Inbox {
  /** In order of arrival. */
  readonly commands: Command[] = [];
  recheck = false;

  /** Call this in the workflow's root scope, whose cancellation acts as `cancel`. */
  listen(listener: Listener): void {
    const receive = (name: string, input?: unknown): void => {
      if (name === SIGNALS.retry) this.commands.push({ type: 'retry', ...conditionIn(input) });
      else if (name === SIGNALS.cancel) this.commands.push({ type: 'cancel' });
      else if (name === SIGNALS.recheck) this.recheck = true;
      else if (name === SIGNALS.progress && input) listener.progress(input as DeliveryState);
    };
    // First, because named handlers would take the signals that are waiting name by name, and lose their order.
    setDefaultSignalHandler(receive);
    for (const [name, description] of Object.entries(DESCRIPTIONS)) {
      setHandler(defineSignal<[unknown]>(name), (input) => receive(name, input), { description });
    }
    setHandler(defineQuery<DeliveryState>(STATUS_QUERY), listener.status, { description: "The delivery's state." });
    CancellationScope.current().cancelRequested.catch(() => receive(SIGNALS.cancel));
  }

  /** A redrive retries whatever the log holds, even a success, unless the signal that came with it says otherwise. */
  redrive(): void {
    if (this.commands.length === 0) this.commands.push({ type: 'retry' });
    for (const command of this.commands) {
      if (command.type === 'retry') command.ifStatus ??= STATUSES;
    }
  }
}

/** A signal's input can be anything that a person typed into the Temporal UI, and must not fail the task. */
function conditionIn(input: unknown): RetryCondition {
  const { ifRound, ifStatus } = (input ?? {}) as Record<string, unknown>;
  return {
    ifRound: typeof ifRound === 'number' || typeof ifRound === 'string' ? Number(ifRound) : undefined,
    ifStatus: Array.isArray(ifStatus) ? ifStatus : undefined,
  };
}
