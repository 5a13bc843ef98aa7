import { PostriderError } from '../core/errors';
import { FairQueue } from '../core/fair-queue';
import { SECOND } from '../core/time';
import { RightOfWay } from './right-of-way';
import { TemporalUnavailable } from './temporal-errors';

/** Enough to keep the worker busy. Every one more is a few milliseconds that the next delivery waits behind. */
const MAX_UNADMITTED = 16;
/** The most of those for unproven destinations, while others are sending too. */
const MAX_UNPROVEN = 3;
/** Whatever has become of the worker, starts go on, since Temporal keeps them. */
const MAX_HOLD_MS = SECOND;
/** About three seconds of work for two cores. */
const MAX_AHEAD = 300;
const STALL_MS = 10 * SECOND;

/** Whose work a start is. */
export interface Claimant {
  /** The account; or without one, the destination. */
  owner: string;
  isOrder: boolean;
  destination?: string;
}

interface Waiter {
  resolve(): void;
  reject(error: Error): void;
}

/**
 * Temporal stores deliveries faster than a worker takes them up, and workflow tasks that pile up in a worker all slow
 * down until they time out and run again. So a start waits here, before anything is stored, until the worker has taken
 * up an earlier one. Orders go first, and owners take turns. Destinations that are slow or have yet to answer share
 * every other turn and a few places, since each of their deliveries costs several times as much.
 */
export class Intake {
  readonly rightOfWay = new RightOfWay();
  private readonly orders = new FairQueue<Waiter>();
  private readonly answering = new FairQueue<Waiter>();
  private readonly unproven = new FairQueue<Waiter>();
  private readonly webhooks = [this.answering, this.unproven];
  private readonly running = { all: 0, unproven: 0 };
  private othersSentAt = 0;
  private readonly unadmitted = new Map<string, (isInLog: boolean) => void>();
  private hasSeenEagerStart = false;
  private stall?: { since: number; lastAt: number };

  constructor(private readonly isAnswering: (destination: string) => boolean = () => true) {}

  /** For callers that would rather be refused than wait for long. */
  assertRoom(claimant: Claimant): void {
    const queues = new Set([this.orders, this.queueOf(claimant)]);
    if ([...queues].reduce((ahead, queue) => ahead + queue.aheadOf(claimant.owner), 0) < MAX_AHEAD) return;
    const message = 'More is being sent than can be delivered just now. Nothing was stored; repeat the call shortly.';
    throw new PostriderError('overloaded', message);
  }

  /**
   * Runs `start` in its turn. It says whether it handed the workflow to this process's worker, and has no `isEager` if it
   * started none. `admission` resolves to true if that worker is seen to write it to the log.
   */
  async pace<T extends { isEager?: boolean }>(
    id: string,
    claimant: Claimant,
    start: () => Promise<T>,
  ): Promise<T & { admission?: Promise<boolean> }> {
    const queue = this.queueOf(claimant);
    await new Promise<void>((resolve, reject) => {
      queue.push(claimant.owner, { resolve, reject });
      if (queue !== this.unproven) this.othersSentAt = Date.now();
      this.letIn();
    });
    const pass = queue === this.unproven ? undefined : this.rightOfWay.claim(claimant.isOrder);
    const leave = () => {
      pass?.();
      this.count(queue, -1);
      this.letIn();
    };
    if (this.unadmitted.has(id)) return start().finally(leave);

    const admission = new Promise<boolean>((resolve) => this.unadmitted.set(id, resolve)).finally(leave);
    const started = await start().catch((error) => {
      if (error instanceof TemporalUnavailable) this.refuseAll(error);
      this.settle(id, false);
      throw error;
    });
    this.hasSeenEagerStart ||= started.isEager === true;
    // A start that was not eager found the worker full, unless this Temporal has no eager starts at all.
    if (started.isEager === undefined || !this.hasSeenEagerStart) this.settle(id, false);
    const timer = setTimeout(() => this.giveUpOn(id, started.isEager), MAX_HOLD_MS).unref();
    return { ...started, admission: admission.finally(() => clearTimeout(timer)) };
  }

  /** The worker has taken up a run. Returns whether its sender is in this process. */
  admitted(id: string, isInLog: boolean): boolean {
    this.stall = undefined;
    return this.settle(id, isInLog);
  }

  /** Whether the worker has for some time been handed runs, and taken up none. */
  isStalled(): boolean {
    const { stall } = this;
    return stall !== undefined && stall.lastAt - stall.since > STALL_MS && Date.now() - stall.lastAt < STALL_MS;
  }

  private giveUpOn(id: string, wasHandedOver = false): void {
    if (wasHandedOver) this.stall = { since: this.stall?.since ?? Date.now(), lastAt: Date.now() };
    this.settle(id, false);
  }

  private settle(id: string, isInLog: boolean): boolean {
    this.unadmitted.get(id)?.(isInLog);
    return this.unadmitted.delete(id);
  }

  private queueOf({ isOrder, destination }: Claimant): FairQueue<Waiter> {
    if (isOrder) return this.orders;
    return destination === undefined || this.isAnswering(destination) ? this.answering : this.unproven;
  }

  private letIn(): void {
    while (this.running.all < MAX_UNADMITTED) {
      const mayBeUnproven = this.running.unproven < MAX_UNPROVEN || Date.now() - this.othersSentAt > SECOND;
      const queues = [this.orders, ...this.webhooks.reverse()];
      const queue = queues.find((each) => !each.isEmpty() && (each !== this.unproven || mayBeUnproven));
      if (!queue) return;
      this.count(queue, 1);
      queue.shift()?.resolve();
    }
  }

  private count(queue: FairQueue<Waiter>, change: number): void {
    this.running.all += change;
    if (queue === this.unproven) this.running.unproven += change;
  }

  /** Or each would wait for all those before it to time out. */
  private refuseAll({ code, problem }: TemporalUnavailable): void {
    const error = new PostriderError(code, `${problem} Nothing was stored; repeat the call.`);
    for (const queue of [this.orders, ...this.webhooks]) while (!queue.isEmpty()) queue.shift()?.reject(error);
  }
}
