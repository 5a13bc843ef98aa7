import { EventEmitter, once } from 'node:events';
import type { DeliveryState } from '../../src/core/delivery';
import { SECOND } from '../../src/core/time';
import { changeDeliveries } from '../../src/sending/change';
import type { Services } from '../../src/sending/services';
import type { Change } from '../../src/store/delivery-writes';

/** Claimed, and with no outcome in the log: all that a crash can send again, apart from requests that hang. */
const MAX_UNRECORDED = 900;
/** A request that takes longer than this no longer keeps other destinations' from starting. */
const HANG_MS = SECOND;
/** Outcomes share a commit: this many, or those of this long. */
const COMMIT = { size: 300, waitMs: 60 };
const TICK_MS = 100;

interface Pending {
  change: Change;
  resolve(state: DeliveryState | undefined): void;
  reject(error: unknown): void;
}

/** One row's share of the room, from its claim until its outcome is in the log. */
export interface Share {
  /** Its request is over, or will not be made. */
  endRequest(): void;
  end(): void;
}

/** What all the batches on one worker share: the bounds on their work, and their commits. */
export class BatchRoom {
  private readonly changes = new EventEmitter().setMaxListeners(0);
  private readonly takenAt = new Map<Share, number>();
  private readonly requests = new Map<string, number>();
  private readonly held = new Set<string>();
  private pending: Pending[] = [];
  private commitTimer?: NodeJS.Timeout;
  private noticeTimer?: NodeJS.Timeout;

  constructor(
    private readonly services: Services,
    readonly maxRequests: number,
  ) {}

  /** How many more rows may be claimed now. */
  free(): number {
    let hanging = 0;
    for (const at of this.takenAt.values()) {
      if (at > Date.now() - HANG_MS) break;
      hanging++;
    }
    return Math.min(MAX_UNRECORDED + hanging, this.maxRequests) - this.takenAt.size;
  }

  /** How many claimed rows of the destination have yet to be answered. */
  requestsTo(destination: string): number {
    return this.requests.get(destination) ?? 0;
  }

  /** Whether an answer that may not be in the log yet has asked for a pause. */
  isHeld(destination: string): boolean {
    return this.held.has(destination);
  }

  take(destination: string): Share {
    let isRequestOver = false;
    const share: Share = {
      endRequest: () => {
        if (isRequestOver) return;
        isRequestOver = true;
        const left = this.requestsTo(destination) - 1;
        if (left > 0) this.requests.set(destination, left);
        else this.requests.delete(destination);
        this.notice();
      },
      end: () => {
        share.endRequest();
        this.takenAt.delete(share);
        this.notice();
      },
    };
    this.requests.set(destination, this.requestsTo(destination) + 1);
    this.takenAt.set(share, Date.now());
    return share;
  }

  /** Resolves when there may be more room, or it is time to look again. */
  async changed(): Promise<void> {
    const tick = setTimeout(() => this.changes.emit('change'), TICK_MS);
    await once(this.changes, 'change');
    clearTimeout(tick);
  }

  /** Writes an outcome together with others. */
  readonly record = (change: Change): Promise<DeliveryState | undefined> =>
    new Promise((resolve, reject) => {
      if (this.pending.push({ change, resolve, reject }) >= COMMIT.size) this.commit();
      else this.commitTimer ??= setTimeout(() => this.commit(), COMMIT.waitMs);
      // Nothing more is coming.
      if (this.requests.size === 0) setImmediate(() => this.commit());
    });

  private commit(): void {
    const { pending } = this;
    if (pending.length === 0) return;
    clearTimeout(this.commitTimer);
    [this.pending, this.commitTimer] = [[], undefined];
    const write = () =>
      changeDeliveries(
        this.services,
        pending.map(({ change }) => change),
      );
    (this.services.runs.intake?.rightOfWay.standAside()?.then(write) ?? write()).then(
      (states) => {
        for (const { change, resolve } of pending) resolve(states.get(change.next.id));
      },
      (error) => {
        for (const { reject } of pending) reject(error);
      },
    );
  }

  /** Only until the rows that were claimed before it have been turned back; from then on the line says so. */
  noteHold(destination: string, ms: number): void {
    if (ms === 0 || this.held.has(destination)) return;
    this.held.add(destination);
    setTimeout(() => this.held.delete(destination), Math.min(ms, 5 * SECOND)).unref();
  }

  /** Once for many answers, so that rows are claimed in groups. */
  private notice(): void {
    this.noticeTimer ??= setTimeout(() => {
      this.noticeTimer = undefined;
      this.changes.emit('change');
    }, 2);
  }
}
