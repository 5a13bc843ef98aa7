import { performance } from 'node:perf_hooks';

const SAMPLE_MS = 250;

let sample = { at: 0, total: performance.eventLoopUtilization(), utilization: 0 };

/** The share of its recent time in which this process's event loop had work. */
export function load(): number {
  if (Date.now() - sample.at > SAMPLE_MS) {
    const total = performance.eventLoopUtilization();
    sample = { at: Date.now(), total, utilization: performance.eventLoopUtilization(total, sample.total).utilization };
  }
  return sample.utilization;
}

/** Past this load, work that can wait begins to show in healthy deliveries' latency. */
export const BUSY = 0.3;
