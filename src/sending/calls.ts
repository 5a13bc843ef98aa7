import { LRUCache } from 'lru-cache';
import type { Runs } from '../client/runs';
import type { Call } from '../core/line';
import { SIGNALS } from '../core/temporal-names';
import type { Store } from '../store/store';

/** A call is a write and then a signal. This sends the signals; a step that fails here is repeated, and resends. */
export class Calls {
  /** When each delivery's latest call was written, of those that this process has signalled. */
  private readonly signalled = new LRUCache<string, number>({ max: 20_000 });

  constructor(
    private readonly store: Store,
    private readonly runs: Runs,
  ) {}

  async send(calls: Call[]): Promise<void> {
    await Promise.all(
      calls.map(async ({ id, calledAt }) => {
        await this.wake(id, SIGNALS.call);
        this.signalled.set(id, calledAt);
      }),
    );
  }

  /** Signals a delivery's run, and first starts it if the delivery is still its batch's. False if it has none. */
  async wake(id: string, signal: string, ...args: unknown[]): Promise<boolean> {
    if (await this.runs.signal(id, signal, ...args)) return true;
    const stored = await this.store.log.find(id);
    if (!stored?.batchId) return false;
    await this.runs.resume(stored.state, signal, ...args);
    return true;
  }

  /** For a step that finds its write done already, perhaps by a process that did not live to signal. */
  async resend(destination: string): Promise<void> {
    const calls = await this.store.lines.calls(destination);
    await this.send(calls.filter(({ id, calledAt }) => this.signalled.get(id) !== calledAt));
  }
}
