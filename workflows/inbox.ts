import {
  CancellationScope,
  condition,
  defineQuery,
  defineSignal,
  patched,
  setDefaultSignalHandler,
  setHandler,
  workflowInfo,
} from '@temporalio/workflow';
import type { Known, Watcher } from '../src/core/agreement';
import type { Admission } from '../src/core/attempt-protocol';
import { type DeliveryState, isSettled, STATUSES, type WaitingFor } from '../src/core/delivery';
import { NEVER } from '../src/core/lifecycle';
import { KNOWN_QUERY, SIGNALS, STATUS_QUERY } from '../src/core/temporal-names';
import { DAY } from '../src/core/time';
import { afterCommands, type Command, hasLapsed, presentState, type RetryCondition } from '../src/core/transitions';

const MAX_TIMER_MS = 365 * DAY;

const DESCRIPTIONS = {
  [SIGNALS.retry]: 'Start a new round now, with the attempt counter reset. Needs no input.',
  [SIGNALS.cancel]: 'Stop this delivery. A request in flight may still succeed. Needs no input.',
  [SIGNALS.recheck]: "Postrider's own: the endpoint or the account has changed.",
  [SIGNALS.call]: "Postrider's own: this delivery's turn in its line has come.",
  [SIGNALS.watch]: "Postrider's own: a caller's workflow waits for the result.",
  [SIGNALS.progress]: "Postrider's own: an attempt has ended that this run would not hear of.",
};

interface Listener {
  state(): DeliveryState;
  waitingFor(): WaitingFor | null;
  known(): Known | undefined;
  progress(state: DeliveryState): void;
}

/** A command, with the state that the run knew when it came. */
type Letter = Command & { arrivedAt?: DeliveryState };

/** A delivery's signals and queries. Handlers only take note; the workflow acts between attempts. */
export class Inbox {
  isSending = false;
  /** Cleared before a try and never after it, since a call can overtake the answer that it is in line. */
  isCalled = false;
  watchers: Watcher[];
  /** In order of arrival. */
  private letters: Letter[] = [];
  private recheck = false;

  /** Call this in the workflow's root scope, whose cancellation acts as `cancel`. */
  constructor(private readonly listener: Listener) {
    this.watchers = listener.known()?.watchers ?? [];
    // First, because named handlers would take the signals that are waiting name by name, and lose their order.
    setDefaultSignalHandler((name, input) => this.receive(name, input));
    for (const [name, description] of Object.entries(DESCRIPTIONS)) {
      setHandler(defineSignal<[unknown]>(name), (input) => this.receive(name, input), { description });
    }
    setHandler(defineQuery(STATUS_QUERY), () => this.status(), { description: "The delivery's state." });
    setHandler(defineQuery(KNOWN_QUERY), () => this.known(), { description: "Postrider's own." });
    CancellationScope.current().cancelRequested.catch(() => this.receive(SIGNALS.cancel));
  }

  /** Makes sense of the retries that came before the run knew its delivery. */
  open({ state, isRerun }: Admission, isRedrive: boolean): void {
    if (isRedrive && this.letters.length === 0) this.letters.push({ type: 'retry' });
    this.letters = this.letters.flatMap((letter): Letter[] => {
      if (letter.type !== 'retry') return [letter];
      // A redrive retries whatever the log holds, even a success, unless the signal that came with it says otherwise.
      const ifStatus = letter.ifStatus ?? (isRedrive ? STATUSES : undefined);
      return isRerun ? [] : [{ ...letter, ifStatus, arrivedAt: state }];
    });
  }

  known(): Known | undefined {
    const known = this.listener.known();
    return known && { ...known, watchers: this.watchers };
  }

  hasMail(): boolean {
    return this.letters.length > 0 || this.recheck;
  }

  /** Whether the mail or the expiry time would change anything now. */
  wouldInterrupt(): boolean {
    const state = this.listener.state();
    return this.recheck || afterCommands(state, this.letters, Date.now()) !== state;
  }

  /** The commands to obey, once those that events have overtaken are dropped. */
  standingCommands(): Command[] {
    const overtaken = this.letters.filter((letter) => this.isOvertaken(letter));
    // Release 0.1.0 obeyed them.
    if (overtaken.length > 0 && patched('overtaken-retries-lapse')) this.discard(overtaken);
    return [...this.letters];
  }

  discard(commands: Command[]): void {
    this.letters = this.letters.filter((letter) => !commands.includes(letter));
  }

  takeRecheck(): boolean {
    const { recheck } = this;
    this.recheck = false;
    return recheck;
  }

  /** Waits until a signal needs a step, the state has changed, or it is `time`. */
  waitForNews(time: number, summary: string): Promise<unknown> {
    const state = this.listener.state();
    const hasNews = () => this.hasMail() || this.isCalled || (isSettled(state) && this.watchers.length > 0);
    return waitUntil(() => hasNews() || this.listener.state() !== state, time, summary);
  }

  private receive(name: string, input?: unknown): void {
    if (name === SIGNALS.retry)
      this.letters.push({
        type: 'retry',
        ...conditionIn(input),
        by: senderIn(input),
        arrivedAt: this.listener.known()?.state,
      });
    else if (name === SIGNALS.cancel) this.letters.push({ type: 'cancel', by: senderIn(input) });
    else if (name === SIGNALS.recheck) this.recheck = true;
    else if (name === SIGNALS.call) this.isCalled = true;
    else if (name === SIGNALS.watch) this.addWatcher((input ?? {}) as Partial<Watcher>);
    else if (name === SIGNALS.progress && input) this.listener.progress(input as DeliveryState);
  }

  private addWatcher({ workflowId, signal }: Partial<Watcher>): void {
    if (typeof workflowId !== 'string' || typeof signal !== 'string') return;
    const others = this.watchers.filter((each) => each.workflowId !== workflowId || each.signal !== signal);
    this.watchers = [...others, { workflowId, signal }];
  }

  private isOvertaken(letter: Letter): boolean {
    if (letter.type !== 'retry' || !letter.arrivedAt) return false;
    const state = this.listener.state();
    const { runId, originalExecutionRunId } = workflowInfo();
    // A Reset hands the run its old signals again, and they were meant for rounds that are over.
    if (runId !== originalExecutionRunId && (letter.ifRound ?? letter.arrivedAt.round) !== state.round) return true;
    return hasLapsed(state, { ...letter, seenRevision: letter.seenRevision ?? letter.arrivedAt.revision });
  }

  private status(): DeliveryState {
    const waiting = this.isSending ? [] : this.letters.filter((letter) => !this.isOvertaken(letter));
    const state = presentState(this.listener.state(), waiting, Date.now());
    return { ...state, waitingFor: this.isSending || isSettled(state) ? null : this.listener.waitingFor() };
  }
}

export function waitUntil(isOver: () => boolean, time: number, summary: string): Promise<unknown> {
  if (time === NEVER) return condition(isOver);
  return condition(isOver, Math.min(Math.max(1, time - Date.now()), MAX_TIMER_MS), { summary });
}

/** A signal's input can be anything that a person typed into the Temporal UI, and must not fail the task. */
function conditionIn(input: unknown): RetryCondition {
  const { ifRound, ifStatus, seenRevision } = (input ?? {}) as Record<string, unknown>;
  return {
    ifRound: typeof ifRound === 'number' || typeof ifRound === 'string' ? Number(ifRound) : undefined,
    ifStatus: Array.isArray(ifStatus) ? ifStatus : undefined,
    seenRevision: typeof seenRevision === 'number' ? seenRevision : undefined,
  };
}

function senderIn(input: unknown): string | undefined {
  const { by } = (input ?? {}) as Record<string, unknown>;
  return typeof by === 'string' && /^[^\0]{1,300}$/.test(by) ? by : undefined;
}
