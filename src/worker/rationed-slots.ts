import { setTimeout } from 'node:timers/promises';
import type { ActivitySlotInfo, CustomSlotSupplier, SlotPermit, WorkerTuner } from '@temporalio/worker';
import { load } from '../../activities/load';

const POLL_MS = 10;
const MAX_CREDIT = 1000;
const UNUSED = { type: 'fixed-size', numSlots: 2 } as const;

export interface Ration {
  /** This many activities are taken however busy the process is, and never more than `most`. */
  least: number;
  most: number;
  /** The load at which the process counts as busy. */
  busyAt: number;
  /** The time between two activities. */
  gapMs: { busy: number; idle: number };
}

/**
 * Lets a worker take background activities only as fast as the process can afford. The rest wait in Temporal, at no
 * cost. It is not for a worker with workflows: there, core blocks on this thread while it holds a lock that a shutdown
 * needs.
 */
export class RationedSlots implements CustomSlotSupplier<ActivitySlotInfo> {
  readonly type = 'custom';
  private taken = 0;
  private credit = 0;
  private lastTakenAt = 0;
  private turn: Promise<unknown> = Promise.resolve();

  constructor(private readonly ration: Ration) {}

  tuner(): WorkerTuner {
    return {
      activityTaskSlotSupplier: this,
      workflowTaskSlotSupplier: UNUSED,
      localActivityTaskSlotSupplier: UNUSED,
      nexusTaskSlotSupplier: UNUSED,
    };
  }

  /** Allows one activity beyond the ration. */
  allowAnother(): void {
    this.credit = Math.min(this.credit + 1, MAX_CREDIT);
  }

  reserveSlot(_context: unknown, signal: AbortSignal): Promise<SlotPermit> {
    const permit = this.turn.then(() => this.take(signal));
    this.turn = permit.catch(() => {});
    return permit;
  }

  /** Only eager tasks ask for this, and these queues have none. */
  tryReserveSlot(): null {
    return null;
  }

  markSlotUsed(): void {}

  releaseSlot(): void {
    this.taken--;
  }

  private async take(signal: AbortSignal): Promise<SlotPermit> {
    const { least, most, busyAt, gapMs } = this.ration;
    const isTooSoon = () =>
      this.taken >= least && Date.now() - this.lastTakenAt < gapMs[load() > busyAt ? 'busy' : 'idle'];
    while (this.taken >= most || (this.credit === 0 && isTooSoon())) await setTimeout(POLL_MS, undefined, { signal });
    if (this.credit > 0) this.credit--;
    else this.lastTakenAt = Date.now();
    this.taken++;
    return {};
  }
}
