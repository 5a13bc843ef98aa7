import { setMaxListeners } from 'node:events';
import { Context } from '@temporalio/activity';
import { ApplicationFailure } from '@temporalio/common';
import { heartbeating } from '../heartbeat';

export interface AttemptSignals {
  /** Aborts when the attempt should not begin its request after all. */
  wait: AbortSignal;
  /** Aborts when even a request in flight must be dropped, because the worker is stopping. */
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
  /** Temporal's cancellation stops no request: even after a timeout, the log takes its outcome. */
  private readonly abandon = new AbortController();

  constructor() {
    setMaxListeners(0, this.abandon.signal);
  }

  async run<T>(id: string, attempt: (signals: AttemptSignals) => Promise<T>): Promise<T> {
    const context = Context.current();
    const wait = new AbortController();
    if (this.draining) wait.abort();
    context.cancellationSignal.addEventListener('abort', () => wait.abort());

    const earlier = this.running.get(id);
    earlier?.wait.abort();
    const done = heartbeating(async () => {
      await earlier?.done.catch(() => {});
      return attempt({ wait: wait.signal, request: this.abandon.signal });
    });
    const entry = { wait, done };
    this.running.set(id, entry);
    try {
      return await done;
    } finally {
      if (this.running.get(id) === entry) this.running.delete(id);
    }
  }

  isRunning(id: string): boolean {
    return this.running.has(id);
  }

  /** For a long step that another worker can take up: a stopping worker's own runs no longer move. */
  assertNotStopping(): void {
    if (this.draining)
      throw ApplicationFailure.create({ type: 'Interrupted', message: 'The worker is stopping.', category: 'BENIGN' });
  }

  /** Ends a delivery's wait for its turn, if it waits on this worker. */
  endWait(id: string): void {
    this.running.get(id)?.wait.abort();
  }

  /** Ends every wait, now and from now on, and after `graceMs` the requests that are still in flight. */
  drain(graceMs: number): void {
    this.draining = true;
    for (const { wait } of this.running.values()) wait.abort();
    setTimeout(() => this.abandon.abort(), graceMs).unref();
  }
}
