import { setCurrentDetails, upsertSearchAttributes, workflowInfo } from '@temporalio/workflow';
import type { NotSent } from '../src/core/attempt-protocol';
import { type DeliveryState, mayHideDoubt, type WaitingFor } from '../src/core/delivery';
import { codeSpan, summarize } from '../src/core/summary';
import { SEARCH_ATTRIBUTES } from '../src/core/temporal-names';

/** Keeps what the Temporal UI shows of a delivery in step with its state. */
export class Display {
  private shown: Record<string, string> = {};
  private searchable = false;

  startAfresh(searchable: boolean): void {
    this.shown = {};
    this.searchable = searchable;
  }

  /** Each upsert is an event and a billed action, so call this only before a wait or the end. */
  show(state: DeliveryState, note?: string): void {
    setCurrentDetails(describe(state, note));
    if (!this.searchable) return;
    const changes = Object.entries(SEARCH_ATTRIBUTES).flatMap(([name, field]) => {
      const value = state[field];
      if (value === null || value === this.shown[name]) return [];
      this.shown[name] = value;
      return [{ key: { name, type: 'KEYWORD' as const }, value }];
    });
    if (changes.length > 0) upsertSearchAttributes(changes);
  }
}

const WAITS: Record<WaitingFor, string> = {
  concurrency: 'the requests in flight to its destination',
  rate_limit: "its endpoint's rate limit",
  retry_after: "the end of its destination's Retry-After",
  ordering: 'earlier deliveries with its ordering key',
};

/** A timer's name. The timeline shows a failed attempt as a completed activity, so the timer after it says why. */
export function describeWait({ attemptCount, lastError }: DeliveryState, held: NotSent | undefined): string {
  const what = held?.waitingFor ? ` for ${WAITS[held.waitingFor]}` : held?.cause === 'error' ? ' out a fault' : '';
  const name = `wait${what} before attempt ${attemptCount + 1}`;
  return lastError && !held ? `${name}, after ${codeSpan(lastError, 80)}` : name;
}

export function describeHoldUp(held: NotSent | undefined): string | undefined {
  return held?.waitingFor ? `in line, waiting for ${WAITS[held.waitingFor]}` : held?.error;
}

export function describeFailure({ reason, lastError }: DeliveryState): string {
  return `Permanently failed (${reason}). ${lastError ?? ''}`.trim();
}

function describe(state: DeliveryState, note: string | undefined): string {
  const { status, reason, round, attemptCount, maxAttempts, nextAttemptAt, lastError } = state;
  const canRetry = status !== 'success' && status !== 'cancelled';
  const lines = [
    summarize(state.kind, state),
    `**${status}**${reason ? ` (${reason})` : ''}: round ${round}, ${attemptCount} of ${maxAttempts} attempts made, policy \`${state.policy}\``,
    lastError && `Last error: ${codeSpan(lastError, 300)}`,
    state.mayHaveArrived && status !== 'success' && 'A request went out, and may have arrived.',
    state.kind === 'submission' &&
      canRetry &&
      (state.mayHaveArrived || mayHideDoubt(state)) &&
      'Ask the receiver before you re-drive this order: unless it drops duplicates, it would be placed twice.',
    state.orderingKey && `Ordering key: ${codeSpan(state.orderingKey, 80)}`,
    nextAttemptAt && `Next attempt due: ${nextAttemptAt}`,
    note && `Held up: ${codeSpan(note, 300)}`,
    canRetry &&
      `To re-drive it now, send the \`retry\` signal (More Actions, Send a Signal), or run \`temporal workflow signal -w ${workflowInfo().workflowId} --name retry\`. The \`cancel\` signal stops it.`,
  ];
  return lines.filter(Boolean).join('\n\n');
}
