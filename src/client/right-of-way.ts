import { setTimeout } from 'node:timers/promises';

/** About what a single send needs from its start until its request has left, on a process with nothing else to do. */
const PASSING_MS = { webhook: 20, order: 45 };
/** However many single sends there are, batches get their share. */
const MAX_PAUSE_MS = 120;
const MIN_RUN_MS = 40;

/** A single send takes a dozen turns of the event loop, and a burst makes each one long. So a burst stands aside for it. */
export class RightOfWay {
  private starting = 0;
  private clearAt = 0;
  private runUntil = 0;
  private pause?: Promise<void>;

  /** For a single send that begins. Call what it returns once the worker has admitted it. */
  claim(isOrder: boolean): () => void {
    this.starting++;
    return () => {
      this.starting--;
      this.clearAt = Math.max(this.clearAt, Date.now() + PASSING_MS[isOrder ? 'order' : 'webhook']);
    };
  }

  /** For a burst's next piece of work: undefined if it may go on, or else what to wait for. */
  standAside(): Promise<void> | undefined {
    if (this.isClaimed() && Date.now() >= this.runUntil) this.pause ??= this.waitOut();
    return this.pause;
  }

  private isClaimed(): boolean {
    return this.starting > 0 || Date.now() < this.clearAt;
  }

  private async waitOut(): Promise<void> {
    const limit = Date.now() + MAX_PAUSE_MS;
    do await setTimeout(5);
    while (this.isClaimed() && Date.now() < limit);
    if (this.isClaimed()) this.runUntil = Date.now() + MIN_RUN_MS;
    this.pause = undefined;
  }
}
