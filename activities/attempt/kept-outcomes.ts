import { messageOf, PostriderError } from '../../src/core/errors';
import { SECOND } from '../../src/core/time';

/**
 * Outcomes that the log would not take. Their workflows are told too, but Temporal may be on the same full disk, and
 * then this memory is all that keeps an answered request from being sent again.
 */
export class KeptOutcomes {
  private readonly writes = new Map<string, () => Promise<unknown>>();
  private timer?: NodeJS.Timeout;
  private cause = '';
  private isClosed = false;

  keep(id: string, cause: unknown, write: () => Promise<unknown>): void {
    this.writes.set(id, write);
    this.cause = messageOf(cause);
    this.tryLater();
  }

  /** Writes the delivery's kept outcome, if it has one, or throws. Nothing may be decided about it before. */
  async flush(id: string): Promise<void> {
    const write = this.writes.get(id);
    await write?.();
    if (this.writes.get(id) === write) this.writes.delete(id);
  }

  problem(): PostriderError | undefined {
    if (this.writes.size === 0) return undefined;
    const message = `${this.writes.size} outcomes have yet to be written, so keep this process running. ${this.cause}`;
    return new PostriderError('database_unavailable', message);
  }

  close(): Promise<void> {
    this.isClosed = true;
    clearTimeout(this.timer);
    return this.flushAll();
  }

  private async flushAll(): Promise<void> {
    try {
      for (const id of this.writes.keys()) await this.flush(id);
    } catch (error) {
      this.cause = messageOf(error);
    }
  }

  private tryLater(): void {
    if (this.timer || this.isClosed || this.writes.size === 0) return;
    const tryNow = async (): Promise<void> => {
      await this.flushAll();
      this.timer = undefined;
      this.tryLater();
    };
    this.timer = setTimeout(() => void tryNow(), SECOND);
  }
}
