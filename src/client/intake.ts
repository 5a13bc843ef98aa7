import { SECOND } from '../core/time';

/** Enough to keep the worker busy. Every one more is a few milliseconds that the next delivery waits behind. */
const MAX_UNADMITTED = 16;
/** The delivery is stored already, so its caller is never held for long, whatever has become of the worker. */
const MAX_HOLD_MS = SECOND;

/**
 * Temporal stores deliveries faster than a worker takes them up. Without this, one caller's burst would pile up inside
 * the worker, ahead of everybody else's deliveries. Here that caller gets its answers at the worker's pace.
 */
export class Intake {
  private readonly unadmitted = new Map<string, () => void>();

  /** Runs `start`, which says whether it handed the delivery to this process's worker. */
  async pace<T extends { isEager: boolean }>(id: string, start: () => Promise<T>): Promise<T> {
    if (this.unadmitted.has(id)) return start();
    const admitted = new Promise<void>((resolve) => this.unadmitted.set(id, resolve));
    let started: T | undefined;
    try {
      started = await start();
    } finally {
      if (!started?.isEager) this.admitted(id);
    }
    if (!started.isEager) return started;
    const timer = setTimeout(() => this.admitted(id), MAX_HOLD_MS);
    const done = admitted.then(() => clearTimeout(timer));
    if (this.unadmitted.size > MAX_UNADMITTED) await done;
    return started;
  }

  admitted(id: string): void {
    this.unadmitted.get(id)?.();
    this.unadmitted.delete(id);
  }
}
