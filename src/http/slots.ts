import { LRUCache } from 'lru-cache';
import { LANE_WAIT_MS, type Lane } from '../core/attempt-protocol';
import type { Exchange } from '../core/verdict';

/** A destination that takes this long to answer is sent to from the overflow queue. */
const SLOW_MS = 2000;
/** A run that is pushed out of the cache amid a local attempt has its task time out, and run again. */
const LOCAL_MS = 500;
const LATENCY_WEIGHT = 0.2;
/** One timeout among quick answers must not make a destination slow. */
const MAX_SAMPLE_MS = 2.5 * SLOW_MS;
/** A wait for a slot that is over this soon costs less than a place in the line. */
const PROMPT_MS = 1000;

/** How many attempts in each quick lane may go to destinations that have yet to answer, and may all be dead. */
const MAX_UNPROVEN = 20;

/** How many attempts a worker has under way in each lane. */
export type LaneSizes = Record<Lane, number>;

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
  requests: number;
  /** When the requests in flight last showed life. */
  progressAt: number;
}

/** A worker's semaphore for each destination, and its memory of which ones are slow. */
export class Slots {
  private readonly busy = new Map<string, Destination>();
  private readonly latencies = new LRUCache<string, number>({ max: 20_000 });
  private readonly occupied: Record<Lane, number> = { local: 0, main: 0, overflow: 0 };
  private readonly unproven: Record<Lane, number> = { local: 0, main: 0, overflow: 0 };

  constructor(
    private readonly sizes: LaneSizes,
    /** Told of each request in the overflow lane that did not run to its time limit. */
    private readonly onOverflowAnswer: () => void,
  ) {}

  isAnswering(key: string): boolean {
    return this.latencies.has(key) && !this.isSlow(key);
  }

  isSlow(key: string): boolean {
    const destination = this.busy.get(key);
    const stalled = destination && destination.requests > 0 && performance.now() - destination.progressAt > SLOW_MS;
    return stalled || (this.latencies.get(key) ?? 0) > SLOW_MS;
  }

  /** Returns a slot, the lane to go to for one, or undefined if the destination has none free. */
  async acquire({
    destination: key,
    limit,
    lane,
    isOrder,
    patience,
    signal,
  }: SlotRequest): Promise<Slot | Lane | undefined> {
    const destination = this.busy.get(key) ?? { limit, holders: 0, waiters: new Set(), requests: 0, progressAt: 0 };
    destination.limit = limit;
    this.admitWaiters(destination);
    const mustWait = destination.holders >= limit;
    if (mustWait && patience !== 'lane' && (patience === 'none' || !this.isPrompt(key, destination))) return undefined;
    const isTrusted = isOrder || this.latencies.has(key);
    const fitting = this.laneFor(key, lane, isTrusted);
    if (fitting !== lane) return fitting;

    this.busy.set(key, destination);
    const count = (change: number) => {
      this.occupied[lane] += change;
      if (!isTrusted) this.unproven[lane] += change;
    };
    count(1);
    if (!mustWait) destination.holders++;
    else if (!(await waitForSlot(destination, patience === 'lane' ? LANE_WAIT_MS[lane] : PROMPT_MS, signal))) {
      count(-1);
      return undefined;
    }
    return {
      waited: mustWait,
      timed: async (request) => {
        const exchange = await this.timed(key, destination, request);
        if (lane === 'overflow' && exchange.error?.code !== 'timeout') this.onOverflowAnswer();
        return exchange;
      },
      release: () => {
        count(-1);
        destination.holders--;
        this.admitWaiters(destination);
        if (destination.holders === 0) this.busy.delete(key);
      },
    };
  }

  private isPrompt(key: string, { waiters, limit }: Destination): boolean {
    const latency = this.latencies.get(key) ?? Number.POSITIVE_INFINITY;
    return !this.isSlow(key) && ((waiters.size + 1) / limit) * latency <= PROMPT_MS;
  }

  private laneFor(key: string, lane: Lane, isTrusted: boolean): Lane {
    if (lane === 'overflow' || this.isSlow(key)) return 'overflow';
    if (lane === 'local' && (this.latencies.get(key) ?? 0) > LOCAL_MS) return 'main';
    if (this.occupied[lane] < this.sizes[lane] && (isTrusted || this.unproven[lane] < MAX_UNPROVEN)) return lane;
    return lane === 'local' ? 'main' : 'overflow';
  }

  private admitWaiters(destination: Destination): void {
    for (const admit of destination.waiters) {
      if (destination.holders >= destination.limit) return;
      destination.holders++;
      admit();
    }
  }

  private async timed<T>(key: string, destination: Destination, request: () => Promise<T>): Promise<T> {
    const startedAt = performance.now();
    if (destination.requests++ === 0) destination.progressAt = startedAt;
    try {
      return await request();
    } finally {
      destination.requests--;
      destination.progressAt = performance.now();
      const sample = Math.min(destination.progressAt - startedAt, MAX_SAMPLE_MS);
      const before = this.latencies.get(key) ?? sample;
      this.latencies.set(key, before + LATENCY_WEIGHT * (sample - before));
    }
  }
}

function waitForSlot({ waiters }: Destination, maxWaitMs: number, signal: AbortSignal): Promise<boolean> {
  if (signal.aborted) return Promise.resolve(false);
  return new Promise((resolve) => {
    const leave = (admitted: boolean) => {
      waiters.delete(admit);
      clearTimeout(timer);
      signal.removeEventListener('abort', giveUp);
      resolve(admitted);
    };
    const admit = () => leave(true);
    const giveUp = () => leave(false);
    const timer = setTimeout(giveUp, maxWaitMs);
    signal.addEventListener('abort', giveUp);
    waiters.add(admit);
  });
}
