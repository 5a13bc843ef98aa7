import { setTimeout } from 'node:timers/promises';
import type { ActivitySlotInfo, CustomSlotSupplier, SlotPermit } from '@temporalio/worker';

/** The share of its time that the event loop may be busy before attempts that go unanswered are rationed. */
const BUSY = 0.3;
const SAMPLE_MS = 500;
const GAP_MS = { busy: 200, idle: 10 };
const MAX_CREDIT = 1000;

/**
 * Lets the overflow worker take attempts from its queue. One that times out sets off several workflow tasks, and
 * thousands would crowd out healthy deliveries. So a busy process takes only a few a second, and the rest wait in
 * Temporal, at no cost. Each answer earns another, so receivers that are merely slow, or are back, get full speed.
 */
export class OverflowSlots implements CustomSlotSupplier<ActivitySlotInfo> {
  readonly type = 'custom';
  private taken = 0;
  private credit = 0;
  private lastTakenAt = 0;
  private turn: Promise<unknown> = Promise.resolve();
  private sample = { at: 0, total: performance.eventLoopUtilization(), isBusy: false };

  constructor(private readonly size: number) {}

  noteAnswer(): void {
    this.credit = Math.min(this.credit + 1, MAX_CREDIT);
  }

  reserveSlot(_context: unknown, signal: AbortSignal): Promise<SlotPermit> {
    const permit = this.turn.then(() => this.take(signal));
    this.turn = permit.catch(() => {});
    return permit;
  }

  /** Only eager tasks ask for this, and the overflow queue has none. */
  tryReserveSlot(): null {
    return null;
  }

  markSlotUsed(): void {}

  releaseSlot(): void {
    this.taken--;
  }

  private async take(signal: AbortSignal): Promise<SlotPermit> {
    const isTooSoon = () => Date.now() - this.lastTakenAt < GAP_MS[this.isBusy() ? 'busy' : 'idle'];
    while (this.taken >= this.size || (this.credit === 0 && isTooSoon()))
      await setTimeout(GAP_MS.idle, undefined, { signal });
    if (this.credit > 0) this.credit--;
    else this.lastTakenAt = Date.now();
    this.taken++;
    return {};
  }

  private isBusy(): boolean {
    if (Date.now() - this.sample.at > SAMPLE_MS) {
      const total = performance.eventLoopUtilization();
      this.sample = {
        at: Date.now(),
        total,
        isBusy: performance.eventLoopUtilization(total, this.sample.total).utilization > BUSY,
      };
    }
    return this.sample.isBusy;
  }
}
