import { LRUCache } from 'lru-cache';
import { LANE_WAIT_MS, type Lane } from '../core/attempt-protocol';

/** A destination that takes this long to answer is sent to from the overflow queue. */
const SLOW_MS = 2000;
const LATENCY_WEIGHT = 0.2;
/** One timeout among quick answers must not make a destination slow. */
const MAX_SAMPLE_MS = 2.5 * SLOW_MS;
const MAX_WAITERS_PER_DESTINATION = 1000;

/** The slots that a worker gives each lane. */
export const LANE_SLOTS: Record<Lane, number> = { local: 1000, main: 1000, overflow: 8000 };

/**
 * How many of those slots attempts may hold, by how much they have earned. `quick` destinations have answered quickly
 * of late; `unknown` ones have yet to, and may all turn out dead; in the overflow lane `waiting` attempts leave room
 * for those that can send.
 */
const SHARES: Record<Lane, Record<'quick' | 'unknown' | 'waiting', number>> = {
  local: { quick: 400, unknown: 100, waiting: 300 },
  main: { quick: 900, unknown: 300, waiting: 600 },
  overflow: { quick: 8000, unknown: 8000, waiting: 4000 },
};

/** The right to have one request in flight. */
export interface Turn {
  waited: boolean;
  /** Runs the request, and learns the destination's latency from it. */
  timed<T>(request: () => Promise<T>): Promise<T>;
  release(): void;
}

/** Why there is no turn: try this other lane, or come back later. */
export interface Refusal {
  lane: Lane;
  crowded: boolean;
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
export class DestinationLimits {
  private readonly busy = new Map<string, Destination>();
  private readonly latencies = new LRUCache<string, number>({ max: 20_000 });
  private readonly occupied: Record<Lane, number> = { local: 0, main: 0, overflow: 0 };

  isSlow(key: string): boolean {
    const destination = this.busy.get(key);
    const stalled = destination && destination.requests > 0 && performance.now() - destination.progressAt > SLOW_MS;
    return stalled || (this.latencies.get(key) ?? 0) > SLOW_MS;
  }

  /** Takes a turn, waiting as long as the lane allows or until `signal` aborts. */
  async acquire(key: string, limit: number, lane: Lane, signal: AbortSignal): Promise<Turn | Refusal> {
    const destination = this.busy.get(key) ?? { limit, holders: 0, waiters: new Set(), requests: 0, progressAt: 0 };
    destination.limit = limit;
    this.admitWaiters(destination);
    const mustWait = destination.holders >= limit;
    const refusal = this.refusal(key, destination, lane, mustWait);
    if (refusal) return refusal;

    this.busy.set(key, destination);
    this.occupied[lane]++;
    if (!mustWait) destination.holders++;
    else if (!(await waitInLine(destination, LANE_WAIT_MS[lane], signal))) {
      this.occupied[lane]--;
      return { lane: 'overflow', crowded: false };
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

  private refusal(key: string, destination: Destination, lane: Lane, mustWait: boolean): Refusal | undefined {
    const latency = this.latencies.get(key);
    const standing = mustWait ? 'waiting' : latency === undefined ? 'unknown' : 'quick';
    const laneIsFull = this.occupied[lane] >= SHARES[lane][standing];
    if (lane === 'overflow') {
      const crowded = laneIsFull || (mustWait && destination.waiters.size >= MAX_WAITERS_PER_DESTINATION);
      return crowded ? { lane, crowded } : undefined;
    }
    const expectedWaitMs = ((destination.waiters.size + 1) / destination.limit) * (latency ?? Number.POSITIVE_INFINITY);
    if (this.isSlow(key) || (mustWait && expectedWaitMs > LANE_WAIT_MS[lane]))
      return { lane: 'overflow', crowded: false };
    return laneIsFull ? { lane: lane === 'local' ? 'main' : 'overflow', crowded: false } : undefined;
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

function waitInLine({ waiters }: Destination, maxWaitMs: number, signal: AbortSignal): Promise<boolean> {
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
