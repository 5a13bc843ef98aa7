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
  private readonly unadmitted = new Map<string, (isInLog: boolean) => void>();

  /**
   * Runs `start`, which says whether it handed the delivery to this process's worker. `isInLog` is true if this has
   * waited for that worker, which it always does with `untilAdmitted`, and seen it write the delivery.
   */
  async pace<T extends { isEager: boolean }>(
    id: string,
    start: () => Promise<T>,
    untilAdmitted: boolean,
  ): Promise<T & { isInLog?: boolean }> {
    if (this.unadmitted.has(id)) return start();
    const admitted = new Promise<boolean>((resolve) => this.unadmitted.set(id, resolve));
    let started: T | undefined;
    try {
      started = await start();
    } finally {
      if (!started?.isEager) this.admitted(id, false);
    }
    if (!started.isEager) return started;
    const timer = setTimeout(() => this.admitted(id, false), MAX_HOLD_MS);
    const done = admitted.finally(() => clearTimeout(timer));
    return untilAdmitted || this.unadmitted.size > MAX_UNADMITTED ? { ...started, isInLog: await done } : started;
  }

  /** Returns whether its sender is in this process. */
  admitted(id: string, isInLog: boolean): boolean {
    this.unadmitted.get(id)?.(isInLog);
    return this.unadmitted.delete(id);
  }
}
