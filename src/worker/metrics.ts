import { Counter, Gauge, Histogram, Registry } from 'prom-client';
import type { AttemptObservation } from '../../activities/deps';
import { WAITING_STATUSES } from '../core/delivery';
import { SECOND } from '../core/time';
import type { Store } from '../store/store';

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
  return {
    registry,
    observeAttempt({ kind, outcome, durationMs, latenessMs }) {
      attempts.inc({ kind, outcome });
      duration.observe({ kind }, durationMs / SECOND);
      lateness.observe({ kind }, latenessMs / SECOND);
    },
  };
}
