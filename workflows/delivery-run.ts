import {
  ApplicationFailure,
  CancellationScope,
  condition,
  continueAsNew,
  getExternalWorkflowHandle,
  log,
  upsertMemo,
  workflowInfo,
} from '@temporalio/workflow';
import type { Admission, AttemptResult, DeliveryInput, Lane, NotSent } from '../src/core/attempt-protocol';
import { type DeliveryState, hasExpired, isFinal, isSettled, type Kind } from '../src/core/delivery';
import { PERMANENTLY_FAILED } from '../src/core/temporal-names';
import { DAY, SECOND } from '../src/core/time';
import { afterCommands, initialState } from '../src/core/transitions';
import type { Send } from './attempts';
import { Display, describeWait } from './display';
import { Inbox } from './inbox';
import { locally, step } from './steps';

const NEVER = Number.POSITIVE_INFINITY;
const MAX_TIMER_MS = 365 * DAY;
const MAX_PAUSE_MS = 30 * SECOND;

/** The life of one delivery, which webhooks and submissions share: admit, rounds of attempts, signals, the end. */
export class DeliveryRun {
  private readonly inbox = new Inbox();
  private readonly id = workflowInfo().workflowId;
  private readonly startedAt = workflowInfo().startTime.toISOString();
  private state: DeliveryState;
  private admission!: Admission;
  private display!: Display;

  /** When the next try is due, and in which lane. */
  private dueAt = 0;
  private lane: Lane = 'main';
  private isSending = false;
  /** Why the last try sent nothing, and how many in a row have failed for reasons of our own. */
  private held: NotSent | undefined;
  private faults = 0;
  private endpointRecovered = false;
  private announcedRevision = -1;

  constructor(
    private readonly kind: Kind,
    private readonly input: DeliveryInput | undefined,
    private readonly send: Send,
  ) {
    // What the query answers until the delivery is admitted.
    const identity = { id: this.id, kind, policy: 'unresolved', maxAttempts: 0, createdAt: this.startedAt };
    this.state = initialState(identity, input ?? {});
  }

  run(): Promise<DeliveryState> {
    this.inbox.listen({ status: () => this.status(), progress: (state) => this.noteProgress(state) });
    // Temporal's cancellation arrives as a command like any other, and so never cuts a request or a write short.
    return CancellationScope.nonCancellable(() => this.deliver());
  }

  private async deliver(): Promise<DeliveryState> {
    await this.admit();
    for (;;) {
      // Each promise costs the SDK a stack trace, so steps with nothing to do are not called.
      if (this.hasMail() || hasExpired(this.state, Date.now())) await this.obeyInbox();
      if (this.hasNews()) await this.announce();
      if (this.hasMail()) continue;
      if (isFinal(this.state)) break;
      if (workflowInfo().continueAsNewSuggested) await continueAsNew({ resume: true });

      if (isSettled(this.state)) await this.holdForRetry();
      else if (Date.now() < this.dueAt) await this.wait(this.dueAt, describeWait(this.state, this.held));
      else await this.takeResult(await this.attempt());
    }
    this.display.show(this.state);
    return this.state;
  }

  /** Also writes the delivery back if the log has lost it, as after a restore from a backup. */
  private async admit(): Promise<void> {
    const { id, kind, startedAt, input } = this;
    this.admission = await step('admit', 'admit', { id, kind, startedAt, input });
    const { state, waitMs, searchable } = this.admission;
    this.state = state;
    this.display = new Display(searchable);
    this.dueAt = Date.now() + waitMs;
    if (input?.redrive) this.inbox.redrive();

    // What an earlier run settled, that run announced.
    if (state.createdAt !== startedAt) this.announcedRevision = state.revision;
    else if (kind === 'webhook' && waitMs === 0 && state.revision === 0) this.lane = 'local';
  }

  /** Applies the signals that have arrived, and the expiry time. */
  private async obeyInbox(): Promise<void> {
    const { commands } = this.inbox;
    for (;;) {
      const count = commands.length;
      const next = afterCommands(this.state, commands, Date.now());
      if (next !== this.state) {
        const stored = await step('record', `record ${next.status}`, next);
        if (stored) this.state = stored;
        else await this.admit();
        const { revision, status, round } = this.state;
        // The log was ahead of us, so the signals have yet to be applied to what it holds.
        if (revision !== next.revision || status !== next.status || round !== next.round) continue;
        this.dueAt = 0;
        if (this.lane === 'local') this.lane = 'main';
      }
      commands.splice(0, count);
      break;
    }
    const recheck = this.inbox.recheck && !isSettled(this.state);
    this.inbox.recheck = false;
    if (recheck) this.state = await step('recheck', 'check the endpoint', this.state);
  }

  /** Sends, and if a signal or the expiry time comes first, stops whatever has not gone out yet. */
  private async attempt(): Promise<AttemptResult | undefined> {
    const { id, state, lane, held } = this;
    const input = { id, revision: state.revision, lane, hasTicket: held?.cause === 'rate_limit' };
    const scope = new CancellationScope();
    this.isSending = true;
    const result = scope
      .run(() => this.send(input, state, this.admission.policy))
      .finally(() => {
        this.isSending = false;
      });
    // A local attempt waits for a second at most, so there is no wait to end.
    if (lane === 'local') return result;

    const mustStop = () =>
      this.inbox.recheck || afterCommands(this.state, this.inbox.commands, Date.now()) !== this.state;
    this.display.show(state, lane === 'overflow' ? 'the destination is slow, or at its limit' : undefined);
    const isOver = () => !this.isSending || mustStop();
    while (!isOver()) await this.until(isOver, this.expiry(), 'until it expires');
    if (this.isSending) {
      scope.cancel();
      // Sooner than the heartbeat that carries the cancellation, where the attempt waits on this very worker.
      await locally('endWait', 'end the wait', id).catch(() => {});
    }
    return result;
  }

  private async takeResult(result: AttemptResult | undefined): Promise<void> {
    this.held = result?.type === 'not_sent' ? result : undefined;
    this.lane = result?.lane ?? (this.lane === 'local' ? 'main' : this.lane);
    this.dueAt = Date.now() + (result?.waitMs ?? 0);
    if (result?.type === 'advanced') {
      const { state, unrecorded, recovered = false } = result;
      this.state =
        (unrecorded && (await step('record', `record attempt ${unrecorded.number}`, state, unrecorded))) ?? state;
      this.endpointRecovered = recovered;
      this.faults = 0;
    } else if (result?.cause === 'missing') {
      await this.admit();
    } else if (!result || result.cause === 'error') {
      await this.reload();
    }
  }

  /** After a fault of our own, only the log knows what happened. Reading it also waits out an outage of the database. */
  private async reload(): Promise<void> {
    const { id, kind, startedAt, held } = this;
    this.display.show(this.state, held?.error);
    const pauseUntil = Date.now() + Math.min(SECOND * (2 ** this.faults++ - 1), MAX_PAUSE_MS);
    const input = { id, kind, startedAt, input: { resume: true }, voidMark: held?.voidMark };
    const { state, waitMs } = await step('admit', 'read the log', input);
    this.state = state;
    this.dueAt = Math.max(Date.now() + waitMs, pauseUntil);
  }

  /** Tells the operator and the caller's workflow, once for each time that the delivery settles. */
  private async announce(): Promise<void> {
    const { state } = this;
    this.announcedRevision = state.revision;
    if (this.concernsOperator()) await step('announce', 'raise alerts', state);
    const { notify } = this.admission;
    if (!notify) return;
    await getExternalWorkflowHandle(notify.workflowId)
      .signal(notify.signal, state)
      .catch(() => log.warn('The workflow to notify is not open', { notify: notify.workflowId }));
  }

  private hasNews(): boolean {
    const isNew = isSettled(this.state) && this.state.revision !== this.announcedRevision;
    return isNew && (this.concernsOperator() || this.admission.notify !== undefined);
  }

  private concernsOperator(): boolean {
    return this.kind === 'submission' || this.state.status === 'permanently_failed' || this.endpointRecovered;
  }

  /** Stays open, so that a signal from the Temporal UI can re-drive it. */
  private async holdForRetry(): Promise<void> {
    const { state } = this;
    const closeAt = this.kind === 'webhook' ? Date.parse(state.updatedAt) + this.admission.policy.holdFailedMs : NEVER;
    const message = `Permanently failed (${state.reason}). ${state.lastError ?? ''}`.trim();
    if (Date.now() < closeAt) {
      // Those who wait for the result watch the history for this.
      upsertMemo({ lastFailure: `Round ${state.round}: ${message}` });
      return this.wait(closeAt, 'permanently failed: open for a retry signal');
    }
    this.display.show(state);
    throw ApplicationFailure.create({
      type: PERMANENTLY_FAILED,
      message: `${message} To re-drive it, run: postrider deliveries retry ${this.id}`,
      details: [state],
      nonRetryable: true,
      category: 'BENIGN',
    });
  }

  private wait(time: number, summary: string): Promise<void> {
    this.display.show(this.state, this.held?.error);
    return this.until(() => this.hasMail(), Math.min(time, this.expiry()), summary);
  }

  private async until(isOver: () => boolean, time: number, summary: string): Promise<void> {
    if (time === NEVER) return condition(isOver);
    await condition(isOver, Math.min(Math.max(1, time - Date.now()), MAX_TIMER_MS), { summary });
  }

  private expiry(): number {
    return this.state.expiresAt === null ? NEVER : Date.parse(this.state.expiresAt);
  }

  private hasMail(): boolean {
    return this.inbox.commands.length > 0 || this.inbox.recheck;
  }

  /** A retry shows at once, even while it is being recorded, so that nobody takes the old round's end for its result. */
  private status(): DeliveryState {
    const next = this.isSending ? this.state : afterCommands(this.state, this.inbox.commands, Date.now());
    return isSettled(next) ? this.state : next;
  }

  private noteProgress(state: DeliveryState): void {
    if (!this.isSending || state.id !== this.id || !(state.revision > this.state.revision)) return;
    this.state = state;
    this.display.show(state);
  }
}
