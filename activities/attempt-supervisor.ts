import { Context } from '@temporalio/activity';
import { heartbeating } from './support';

export interface AttemptSignals {
  /** Aborts when the attempt should not begin its request after all. */
  wait: AbortSignal;
  /** Aborts when even a request in flight must be dropped, because nobody will take its result. */
  request: AbortSignal;
}

interface Running {
  wait: AbortController;
  done: Promise<unknown>;
}

/** Runs a worker's attempts, never two of one delivery at once, and tells each when to stop. */
export class AttemptSupervisor {
  private readonly running = new Map<string, Running>();
  private draining = false;

  async run<T>(id: string, attempt: (signals: AttemptSignals) => Promise<T>): Promise<T> {
    const context = Context.current();
    const wait = new AbortController();
    const request = new AbortController();
    if (this.draining) wait.abort();
    context.cancellationSignal.addEventListener('abort', () => {
      wait.abort();
      // The workflow's own cancellation lets a request finish; so does a pause from the Temporal UI.
      const details = context.cancellationDetails;
      if (!details?.cancelRequested && !details?.paused) request.abort();
    });

    const earlier = this.running.get(id);
    earlier?.wait.abort();
    const done = heartbeating(async () => {
      await earlier?.done.catch(() => {});
      return attempt({ wait: wait.signal, request: request.signal });
    });
    const entry = { wait, done };
    this.running.set(id, entry);
    try {
      return await done;
    } finally {
      if (this.running.get(id) === entry) this.running.delete(id);
    }
  }

  /** Ends a delivery's wait for its turn, if it waits on this worker. */
  endWait(id: string): void {
    this.running.get(id)?.wait.abort();
  }

  /** Ends every wait, now and from now on, so that only requests in flight hold up a shutdown. */
  drain(): void {
    this.draining = true;
    for (const { wait } of this.running.values()) wait.abort();
  }
}
