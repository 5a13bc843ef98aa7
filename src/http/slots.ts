import { LANE_WAIT_MS, type Lane } from '../core/attempt-protocol';
import { DEFAULT_MAX_CONCURRENCY } from '../core/endpoint';
import type { Exchange } from '../core/verdict';
import { Responsiveness } from './responsiveness';

/** A run that is pushed out of the cache amid a local attempt has its task time out, and run again. */
const LOCAL_MS = 500;
/** A wait for a slot that is over this soon costs less than a place in the line. */
const PROMPT_MS = 1000;

/** A batch's row waits for a slot under its claim, so not for long. */
export const SPARE_WAIT_MS = 2000;
/** The share of a destination's slots that batches may hold, so that a single send finds one free. */
const SPARE_SHARE = 0.75;

/** How many attempts in each quick lane may go to destinations that have yet to answer, and may all be dead. */
const MAX_UNPROVEN = 20;

/** How many attempts a worker has under way in each lane. */
export type LaneSizes = Record<Lane | 'batch', number>;

/** The right to have one request in flight from this worker. */
export interface Slot {
  waited: boolean;
  /** Runs the request, and learns the destination's latency from it. */
  timed(request: () => Promise<Exchange>): Promise<Exchange>;
  release(): void;
}

export interface SlotRequest {
  destination: string;
  limit: number;
  lane: Lane;
  isOrder: boolean;
  /** How long to wait if none is free: not at all, only if the wait promises to be short, or as the lane allows. */
  patience: 'none' | 'prompt' | 'lane';
  signal: AbortSignal;
}

interface Destination {
  limit: number;
  holders: number;
  /** Those who wait, in order of arrival. */
  waiters: Set<() => void>;
  /** Batches' rows, which come after those. */
  spareWaiters: Set<() => void>;
}

/** A worker's semaphore for each destination. */
export class Slots {
  private readonly busy = new Map<string, Destination>();
  readonly responsiveness = new Responsiveness();
  private readonly occupied: Record<Lane, number> = { local: 0, main: 0, overflow: 0 };
  private readonly unproven: Record<Lane, number> = { local: 0, main: 0, overflow: 0 };

  constructor(
    private readonly sizes: LaneSizes,
    /** Told of each request in the overflow lane that did not run to its time limit. */
    private readonly onOverflowAnswer: () => void,
  ) {}

  /** Returns a slot, the lane to go to for one, or undefined if the destination has none free. */
  async acquire({
    destination: key,
    limit,
    lane,
    isOrder,
    patience,
    signal,
  }: SlotRequest): Promise<Slot | Lane | undefined> {
    const destination = this.destinationOf(key, limit);
    const mustWait = destination.holders >= limit;
    if (mustWait && patience !== 'lane' && (patience === 'none' || !this.isPrompt(key, destination))) return undefined;
    const isTrusted = isOrder || this.responsiveness.latencyOf(key) !== undefined;
    const fitting = this.laneFor(key, lane, isTrusted);
    if (fitting !== lane) return fitting;

    this.busy.set(key, destination);
    const count = (change: number) => {
      this.occupied[lane] += change;
      if (!isTrusted) this.unproven[lane] += change;
    };
    count(1);
    if (!mustWait) destination.holders++;
    else if (!(await waitForSlot(destination.waiters, patience === 'lane' ? LANE_WAIT_MS[lane] : PROMPT_MS, signal))) {
      count(-1);
      return undefined;
    }
    const onAnswer = lane === 'overflow' ? this.onOverflowAnswer : undefined;
    return this.slotOf(key, destination, mustWait, () => count(-1), onAnswer);
  }

  /** For a batch's row: a slot that no single send wants, or undefined if none comes free soon. */
  async acquireSpare(key: string, limit: number): Promise<Slot | undefined> {
    const destination = this.destinationOf(key, limit);
    this.busy.set(key, destination);
    const mustWait = destination.holders >= spareOf(limit);
    if (!mustWait) destination.holders++;
    else if (!(await waitForSlot(destination.spareWaiters, SPARE_WAIT_MS))) return undefined;
    return this.slotOf(key, destination, mustWait);
  }

  /** How many of batches' rows the destination is likely to take within a second. */
  spareAhead(key: string): number {
    const slots = spareOf(this.busy.get(key)?.limit ?? DEFAULT_MAX_CONCURRENCY);
    const rounds = PROMPT_MS / Math.max(1, this.responsiveness.latencyOf(key) ?? PROMPT_MS);
    return Math.ceil(slots * Math.max(2, rounds));
  }

  private destinationOf(key: string, limit: number): Destination {
    const destination = this.busy.get(key) ?? {
      limit,
      holders: 0,
      waiters: new Set(),
      spareWaiters: new Set(),
    };
    destination.limit = limit;
    this.admitWaiters(destination);
    return destination;
  }

  private slotOf(
    key: string,
    destination: Destination,
    waited: boolean,
    onRelease?: () => void,
    onAnswer?: () => void,
  ): Slot {
    let isReleased = false;
    return {
      waited,
      timed: async (request) => {
        const exchange = await this.responsiveness.time(key, request);
        if (exchange.error?.code !== 'timeout') onAnswer?.();
        return exchange;
      },
      release: () => {
        if (isReleased) return;
        isReleased = true;
        onRelease?.();
        destination.holders--;
        this.admitWaiters(destination);
        if (destination.holders === 0) this.busy.delete(key);
      },
    };
  }

  private isPrompt(key: string, { waiters, limit }: Destination): boolean {
    const latency = this.responsiveness.latencyOf(key) ?? Number.POSITIVE_INFINITY;
    return !this.responsiveness.isSlow(key) && ((waiters.size + 1) / limit) * latency <= PROMPT_MS;
  }

  private laneFor(key: string, lane: Lane, isTrusted: boolean): Lane {
    if (lane === 'overflow' || this.responsiveness.isSlow(key)) return 'overflow';
    if (lane === 'local' && (this.responsiveness.latencyOf(key) ?? 0) > LOCAL_MS) return 'main';
    if (this.occupied[lane] < this.sizes[lane] && (isTrusted || this.unproven[lane] < MAX_UNPROVEN)) return lane;
    return lane === 'local' ? 'main' : 'overflow';
  }

  private admitWaiters(destination: Destination): void {
    const admit = (waiters: Set<() => void>, limit: number) => {
      for (const waiter of waiters) {
        if (destination.holders >= limit) return;
        destination.holders++;
        waiter();
      }
    };
    admit(destination.waiters, destination.limit);
    admit(destination.spareWaiters, spareOf(destination.limit));
  }
}

function spareOf(limit: number): number {
  return Math.ceil(limit * SPARE_SHARE);
}

function waitForSlot(waiters: Set<() => void>, maxWaitMs: number, signal?: AbortSignal): Promise<boolean> {
  if (signal?.aborted) return Promise.resolve(false);
  return new Promise((resolve) => {
    const leave = (admitted: boolean) => {
      waiters.delete(admit);
      clearTimeout(timer);
      signal?.removeEventListener('abort', giveUp);
      resolve(admitted);
    };
    const admit = () => leave(true);
    const giveUp = () => leave(false);
    const timer = setTimeout(giveUp, maxWaitMs);
    signal?.addEventListener('abort', giveUp);
    waiters.add(admit);
  });
}
