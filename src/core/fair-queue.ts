/** Hands items out to their owners in turns, so that one with many waits behind its own and nobody else's. */
export class FairQueue<T> {
  /** In the order of their next turns. */
  private readonly queues = new Map<string, T[]>();

  push(owner: string, item: T): void {
    const queue = this.queues.get(owner);
    if (queue) queue.push(item);
    else this.queues.set(owner, [item]);
  }

  isEmpty(): boolean {
    return this.queues.size === 0;
  }

  shift(): T | undefined {
    for (const [owner, queue] of this.queues) {
      this.queues.delete(owner);
      if (queue.length > 1) this.queues.set(owner, queue);
      return queue.shift();
    }
    return undefined;
  }

  /** How many would go before an item that this owner pushed now. */
  aheadOf(owner: string): number {
    const turns = (this.queues.get(owner)?.length ?? 0) + 1;
    let ahead = 0;
    for (const [other, { length }] of this.queues) ahead += other === owner ? length : Math.min(length, turns);
    return ahead;
  }
}
