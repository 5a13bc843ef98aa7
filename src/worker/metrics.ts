import { Counter, Gauge, Histogram, Registry } from 'prom-client';
import type { AttemptObservation } from '../../activities/deps';
import { WAITING_STATUSES } from '../core/delivery';
import type { LineSummary } from '../core/line';
import { SECOND } from '../core/time';
import type { Store } from '../store/store';

/** Each label is a series to store, so only the longest lines get one. */
const MAX_LINES = 100;

export interface Metrics {
  registry: Registry;
  observeAttempt(observation: AttemptObservation): void;
}

export function createMetrics(store: Store): Metrics {
  const registry = new Registry();
  const registers = [registry];
  const attempts = new Counter({
    name: 'postrider_attempts_total',
    help: 'Attempts made by this process, by outcome: success, retry (a failure that may be retried) or terminal.',
    labelNames: ['kind', 'outcome'],
    registers,
  });
  const duration = new Histogram({
    name: 'postrider_attempt_duration_seconds',
    help: 'How long attempts took.',
    labelNames: ['kind'],
    buckets: [0.01, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 15, 30, 120],
    registers,
  });
  const lateness = new Histogram({
    name: 'postrider_attempt_lateness_seconds',
    help: 'From when an attempt was due until it began.',
    labelNames: ['kind'],
    buckets: [0.01, 0.05, 0.25, 1, 5, 15, 60, 300, 3600],
    registers,
  });
  new Gauge({
    name: 'postrider_backlog',
    help: 'Deliveries in the log with an attempt still to come. The same in every process; absent while the database is.',
    labelNames: ['status'],
    registers,
    async collect() {
      for (const status of WAITING_STATUSES) {
        await store.history.count({ status: [status] }).then(
          (count) => this.set({ status }, count),
          () => this.remove({ status }),
        );
      }
    },
  });
  addLineGauges(registry, store);
  return {
    registry,
    observeAttempt({ kind, outcome, durationMs, latenessMs }) {
      attempts.inc({ kind, outcome });
      duration.observe({ kind }, durationMs / SECOND);
      lateness.observe({ kind }, latenessMs / SECOND);
    },
  };
}

function addLineGauges(registry: Registry, store: Store): void {
  let reading: Promise<[string, LineSummary][]> | undefined;
  // Both gauges are collected at once, and share one read.
  const longest = () => {
    reading ??= store.lines
      .summaries()
      .then((lines) => [...lines].sort(([, a], [, b]) => sizeOf(b) - sizeOf(a)).slice(0, MAX_LINES))
      .catch(() => [])
      .finally(() => {
        reading = undefined;
      });
    return reading;
  };
  const addGauge = (name: string, help: string, valueIn: (line: LineSummary) => number) =>
    new Gauge({
      name,
      help,
      labelNames: ['destination'],
      registers: [registry],
      async collect() {
        const lines = await longest();
        this.reset();
        for (const [destination, line] of lines) this.set({ destination }, valueIn(line));
      },
    });
  addGauge('postrider_line_length', 'Deliveries that are due and wait for their destination or their key.', sizeOf);
  addGauge(
    'postrider_line_age_seconds',
    'How long the oldest of them has waited.',
    ({ oldestSince }) => (Date.now() - Date.parse(oldestSince ?? '')) / SECOND,
  );
}

function sizeOf({ length, behindKey }: LineSummary): number {
  return length + behindKey;
}
