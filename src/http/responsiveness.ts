import { LRUCache } from 'lru-cache';
import type { Exchange } from '../core/verdict';

/** A destination that takes this long to answer is sent to from the overflow queue. */
const SLOW_MS = 2000;
/** Longer than a busy process is likely to stall by itself. */
const SILENT_MS = 5000;
const LATENCY_WEIGHT = 0.2;
/** One timeout among quick answers must not make a destination slow. */
const MAX_SAMPLE_MS = 2.5 * SLOW_MS;

interface Seen {
  latencyMs?: number;
  requests: number;
  /** When the requests in flight last showed life, if only by timing out. */
  progressAt: number;
  /** Since when it has had requests without a break, and answered none. */
  unansweredSince?: number;
}

/** What this worker has seen of how quickly each destination answers. */
export class Responsiveness {
  private readonly records = new LRUCache<string, Seen>({ max: 30_000 });

  /** Undefined until a request has ended. */
  latencyOf(destination: string): number | undefined {
    return this.records.get(destination)?.latencyMs;
  }

  isSlow(destination: string): boolean {
    const { latencyMs = 0, requests = 0, progressAt = 0 } = this.records.get(destination) ?? {};
    return latencyMs > SLOW_MS || (requests > 0 && performance.now() - progressAt > SLOW_MS);
  }

  isQuick(destination: string): boolean {
    return this.latencyOf(destination) !== undefined && !this.isSlow(destination);
  }

  /** Only requests that are under way show it. An earlier timeout may have been chance, or this process's own stall. */
  isSilent(destination: string): boolean {
    const { unansweredSince = 0, requests = 0 } = this.records.get(destination) ?? {};
    return requests > 0 && performance.now() - unansweredSince > SILENT_MS;
  }

  async time(destination: string, request: () => Promise<Exchange>): Promise<Exchange> {
    const startedAt = performance.now();
    const record = this.records.get(destination) ?? { requests: 0, progressAt: 0 };
    this.records.set(destination, record);
    if (record.requests++ === 0) Object.assign(record, { progressAt: startedAt, unansweredSince: startedAt });
    const exchange = await request().finally(() => record.requests--);
    const endedAt = performance.now();
    const sample = Math.min(endedAt - startedAt, MAX_SAMPLE_MS);
    const before = record.latencyMs ?? sample;
    record.latencyMs = before + LATENCY_WEIGHT * (sample - before);
    record.progressAt = endedAt;
    if (exchange.error?.code !== 'timeout') record.unansweredSince = endedAt;
    return exchange;
  }
}
