import { LRUCache } from 'lru-cache';
import { LANE_WAIT_MS, type Lane } from '../core/attempt-protocol';

/** A destination that takes this long to answer is sent to from the overflow queue. */
const SLOW_MS = 2000;
const LATENCY_WEIGHT = 0.2;
/** One timeout among quick answers must not make a destination slow. */
const MAX_SAMPLE_MS = 2.5 * SLOW_MS;
/** A wait for a slot that is over this soon costs less than a place in the line. */
const PROMPT_MS = 1000;

/** How many attempts a worker runs at once in each lane. */
export const LANE_SLOTS: Record<Lane, number> = { local: 1000, main: 1000, overflow: 8000 };

/** How many of those may go to destinations that have answered quickly of late, and to ones that may all be dead. */
const SHARES = { local: { quick: 400, unknown: 100 }, main: { quick: 900, unknown: 300 } };

/** The right to have one request in flight from this worker. */
export interface Slot {
  waited: boolean;
  /** Runs the request, and learns the destination's latency from it. */
  timed<T>(request: () => Promise<T>): Promise<T>;
  release(): void;
}

export interface SlotRequest {
  destination: string;
  limit: number;
  lane: Lane;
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

  isSlow(key: string): boolean {
    const destination = this.busy.get(key);
    const stalled = destination && destination.requests > 0 && performance.now() - destination.progressAt > SLOW_MS;
    return stalled || (this.latencies.get(key) ?? 0) > SLOW_MS;
  }

  /** Returns a slot, the lane to go to for one, or undefined if the destination has none free. */
  async acquire({ destination: key, limit, lane, patience, signal }: SlotRequest): Promise<Slot | Lane | undefined> {
    const destination = this.busy.get(key) ?? { limit, holders: 0, waiters: new Set(), requests: 0, progressAt: 0 };
    destination.limit = limit;
    this.admitWaiters(destination);
    const mustWait = destination.holders >= limit;
    if (mustWait && patience !== 'lane' && (patience === 'none' || !this.isPrompt(key, destination))) return undefined;
    const fitting = this.laneFor(key, lane);
    if (fitting !== lane) return fitting;

    this.busy.set(key, destination);
    this.occupied[lane]++;
    if (!mustWait) destination.holders++;
    else if (!(await waitForSlot(destination, patience === 'lane' ? LANE_WAIT_MS[lane] : PROMPT_MS, signal))) {
      this.occupied[lane]--;
      return undefined;
    }
    return {
      waited: mustWait,
      timed: (request) => this.timed(key, destination, request),
      release: () => {
        this.occupied[lane]--;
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

  private laneFor(key: string, lane: Lane): Lane {
    if (lane === 'overflow' || this.isSlow(key)) return 'overflow';
    if (this.occupied[lane] < SHARES[lane][this.latencies.has(key) ? 'quick' : 'unknown']) return lane;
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
