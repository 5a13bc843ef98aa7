import { setTimeout } from 'node:timers/promises';
import { Context } from '@temporalio/activity';
import type { BatchOutcome } from '../../src/core/batch';
import { type DeliveryState, hasExpired } from '../../src/core/delivery';
import { groupBy } from '../../src/core/group-by';
import { destinationOf, type Stage } from '../../src/core/line';
import { leaseEnd } from '../../src/core/lost-request';
import { holdMs, parseRetryAfter } from '../../src/core/schedule';
import { msUntil, SECOND } from '../../src/core/time';
import { TOKEN_TIMEOUT_MS } from '../../src/http/access-tokens';
import { SPARE_WAIT_MS } from '../../src/http/slots';
import type { StoredDelivery } from '../../src/store/delivery-log';
import type { Look } from '../../src/store/lines';
import type { AttemptSignals } from '../attempt/attempt-supervisor';
import { post } from '../attempt/post';
import { stillDueAmong } from '../attempt/still-due';
import { findTargets, type Target } from '../attempt/target';
import type { ActivityDeps } from '../deps';
import type { Share } from './batch-room';

/** The rows are written just after the workflow has started; if not by then, their sender was told of a failure. */
const ROWS_WAIT_MS = 30 * SECOND;
/** A line at a destination that answers is given this long to clear, before the batch's rows join it and cost a workflow each. */
const BACKLOG_WAIT_MS = 60 * SECOND;
const GROUP = { least: 200, most: 300 };
const PARKED_AT_ONCE = 100;

interface Picked {
  row: StoredDelivery;
  destination: string;
  share: Share;
}

/** Makes the first attempts of the rows that a batch owns. It is safe to repeat, and takes up what is left. */
export function sendBatch(deps: ActivityDeps, ids: string[]): Promise<BatchOutcome> {
  const batchId = Context.current().info.workflowExecution?.workflowId ?? '';
  return deps.supervisor.run(batchId, async (signals) => {
    const rows = await awaitRows(deps, batchId, ids, signals.wait);
    return new BatchRun(deps, batchId, signals).send(rows);
  });
}

async function awaitRows(
  { store, runs, logger }: ActivityDeps,
  batchId: string,
  ids: string[],
  signal: AbortSignal,
): Promise<StoredDelivery[]> {
  const deadline = Date.now() + ROWS_WAIT_MS;
  // They are written in one transaction. Only a send that raced with the batch can have written some of them before.
  for (let pauseMs = 5; ; pauseMs = Math.min(pauseMs * 1.5, SECOND)) {
    await runs.intake?.rightOfWay.standAside();
    const found = await store.log.findAll(ids);
    const isLate = Date.now() > deadline;
    if (isLate) logger.warn({ batchId, missing: ids.length - found.size }, 'batch not in the log');
    const missing = ids.filter((id) => !found.has(id)).map((id) => ({ id }));
    if (isLate || missing.length === (await store.erasures.among(missing)).size)
      return ids.flatMap((id) => found.get(id) ?? []);
    await setTimeout(pauseMs, undefined, { signal });
  }
}

class BatchRun {
  private readonly outcome: BatchOutcome = { delivered: 0, inLine: 0, withOwnWorkflow: 0 };
  /** By destination, in their order. */
  private waiting = new Map<string, StoredDelivery[]>();
  /** The ordering keys of which a row is on its way. */
  private readonly busyKeys = new Set<string>();
  private readonly backlogs = new Map<string, { since: number; lookedAt: number; nextId: string }>();
  private readonly work = new Set<Promise<unknown>>();
  private sending = 0;
  private failure?: unknown;

  constructor(
    private readonly deps: ActivityDeps,
    private readonly batchId: string,
    private readonly signals: AttemptSignals,
  ) {}

  async send(rows: StoredDelivery[]): Promise<BatchOutcome> {
    const { outcomes, batchRoom, calls } = this.deps;
    // An outcome that only this worker's memory has must be in the log before the rows mean anything.
    if (outcomes.problem()) throw outcomes.problem();
    const unsent: StoredDelivery[] = [];
    for (const row of rows) {
      if (row.batchId !== this.batchId) this.outcome.withOwnWorkflow++;
      else if (row.state.revision > 0) this.conclude(row, row.state);
      else if (needsTimer(row)) this.handOver(row.state);
      else unsent.push(row);
    }
    this.waiting = groupBy(unsent, ({ state }) => destinationOf(state));
    if (Context.current().info.attempt > 1)
      for (const destination of this.waiting.keys()) await calls.resend(destination);

    while ((this.waiting.size > 0 || this.sending > 0) && !this.isOver()) {
      await this.deps.runs.intake?.rightOfWay.standAside();
      const group = this.pick();
      if (group.length === 0) await batchRoom.changed();
      else await this.dispatch(group).catch((error) => this.abandon(group, error));
    }
    while (this.work.size > 0) await Promise.all(this.work);
    if (this.failure) throw this.failure;
    if (this.waiting.size === 0) return this.outcome;
    throw new Error('The worker is stopping, or Temporal has given up on it.');
  }

  private isOver(): boolean {
    return this.failure !== undefined || this.signals.wait.aborted;
  }

  /** The next rows, of destinations that have room for them. */
  private pick(): Picked[] {
    const { batchRoom, slots } = this.deps;
    const most = Math.min(batchRoom.free(), GROUP.most);
    const group: Picked[] = [];
    if (most < Math.min(GROUP.least, batchRoom.maxRequests / 2)) return group;
    for (const [destination, rows] of this.waiting) {
      if (group.length >= most) break;
      if (Date.now() - (this.backlogs.get(destination)?.lookedAt ?? 0) < SECOND / 10) continue;
      // A silent destination's rows are only on their way to its line.
      const ahead = slots.responsiveness.isSilent(destination)
        ? GROUP.most
        : slots.spareAhead(destination) - 2 * batchRoom.requestsTo(destination);
      const end = Math.min(most, group.length + ahead);
      if (group.length >= end) continue;
      const left = rows.filter((row) => {
        const key = keyOf(row.state, destination);
        if (group.length >= end || (key && this.busyKeys.has(key))) return true;
        if (key) this.busyKeys.add(key);
        this.sending++;
        group.push({ row, destination, share: batchRoom.take(destination) });
        return false;
      });
      if (left.length > 0) this.waiting.set(destination, left);
      else this.waiting.delete(destination);
    }
    return group;
  }

  /** Reads the group's endpoints and lines afresh, claims the rows that may go now, and sets them off. */
  private async dispatch(group: Picked[]): Promise<void> {
    const { store } = this.deps;
    const lookedAt = Date.now();
    const targetOf = await findTargets(
      this.deps,
      group.map(({ row }) => row.state),
    );
    const looks = await store.lines.lookAll(group.map(({ destination }) => destination));
    const stages = await store.lines.stagesOf(group.flatMap(({ row }) => (row.hasPlace ? row.state.id : [])));
    const routed = group.map((picked) => {
      const target = targetOf(picked.row.state);
      const route =
        typeof target === 'string'
          ? // An erasure deletes the row itself, and starts a run only if somebody is to be told.
            target === 'erased'
            ? 'drop'
            : 'handOver'
          : this.routeOf(picked, target, looks.get(picked.destination), stages.get(picked.row.state.id));
      return { picked, target: target as Target, route };
    });
    const byRoute = groupBy(routed, ({ route }) => route);
    const going = byRoute.get('send') ?? [];
    const claims = going.map(({ picked: { row }, target }) => ({
      id: row.state.id,
      until: leaseEnd(
        Date.now() + SPARE_WAIT_MS + (target.credentials().oauth2 ? TOKEN_TIMEOUT_MS : 0),
        row.options.policy,
      ),
    }));
    const claimed = await store.batches.claim(this.batchId, claims);
    const bodies = await store.log.bodies([...claimed]);
    const isStillDue = stillDueAmong(
      this.deps,
      going.map(({ picked }) => picked.row.state),
      lookedAt,
    );
    await this.park((byRoute.get('park') ?? []).map(({ picked }) => picked));

    for (const { picked } of (byRoute.get('later') ?? []).reverse()) this.putBack(picked);
    for (const { picked, target, route } of routed) {
      const body = bodies.get(picked.row.state.id);
      if (body) {
        this.track(this.attempt(picked, target, body, isStillDue).finally(() => this.release(picked)));
        continue;
      }
      if (route === 'handOver') this.handOver(picked.row.state);
      if (route === 'send') this.outcome.withOwnWorkflow++;
      this.release(picked);
    }
  }

  private routeOf(
    { row, destination }: Picked,
    target: Target,
    look?: Look,
    stage?: Stage,
  ): 'send' | 'later' | 'park' | 'handOver' {
    const now = Date.now();
    let mustWait =
      (stage ?? 'head') !== 'head' ||
      target.rateLimit !== null ||
      look?.isHeld ||
      this.deps.slots.responsiveness.isSilent(destination);
    if (!mustWait && look?.next) {
      const before = this.backlogs.get(destination);
      // Joining a line that is working off what came first would be no quicker, and would keep the next batch waiting too.
      const isMovingAhead =
        look.next.id !== before?.nextId && look.next.dueAt <= Date.parse(row.state.createdAt) && !look.isSilent;
      const since = before && !isMovingAhead ? before.since : now;
      const isPatient = now - since < BACKLOG_WAIT_MS;
      this.backlogs.set(destination, { since, lookedAt: isPatient ? now : 0, nextId: look.next.id });
      if (isPatient) return 'later';
      mustWait = true;
    }
    // Only a workflow has a clock to expire it by.
    if (hasExpired(row.state, now) || (mustWait && row.state.expiresAt !== null)) return 'handOver';
    return mustWait ? 'park' : 'send';
  }

  private async attempt(
    picked: Picked,
    target: Target,
    body: Buffer,
    isStillDue: (id: string) => Promise<boolean>,
  ): Promise<void> {
    const { deps } = this;
    const { row, destination, share } = picked;
    const slot = await deps.slots.acquireSpare(destination, target.maxConcurrency);
    await deps.runs.intake?.rightOfWay.standAside();
    const isDue = slot && (await isStillDue(row.state.id).catch(() => false));
    if (!isDue || this.isOver() || deps.batchRoom.isHeld(destination) || hasExpired(row.state, Date.now())) {
      slot?.release();
      return this.unclaim(picked);
    }
    // The slot is for the request alone, and not for the wait for a shared commit.
    const free = () => {
      slot.release();
      share.endRequest();
    };
    const timed: typeof slot.timed = async (request) => {
      const exchange = await slot.timed(request);
      deps.batchRoom.noteHold(
        destination,
        holdMs(row.options.policy, exchange.statusCode, parseRetryAfter(exchange.retryAfter, Date.now())),
      );
      free();
      return exchange;
    };
    const { state, options } = row;
    const result = await post(
      deps,
      { state, options, body },
      target,
      { timed },
      this.signals.request,
      deps.batchRoom.record,
    ).finally(free);
    if (result.type === 'not_sent' && result.isTokenRevoked) return this.unclaim(picked);
    if (result.type === 'not_sent') throw new Error(result.error);
    if (result.unrecorded) await deps.outcomes.flush(state.id);
    this.conclude(row, result.state);
  }

  private async unclaim(picked: Picked): Promise<void> {
    await this.deps.store.batches.claim(this.batchId, [{ id: picked.row.state.id, until: null }]);
    return this.putBack(picked);
  }

  private conclude({ options }: StoredDelivery, state: DeliveryState): void {
    if (state.status === 'success' && !options.notify) this.outcome.delivered++;
    else this.handOver(state);
  }

  /** Puts rows in line, each with the rest of its ordering key, which could only follow it there. */
  private async park(group: Picked[]): Promise<void> {
    if (group.length === 0) return;
    const states = group.map(({ row }) => row.state);
    const keys = new Set(group.map(({ row, destination }) => keyOf(row.state, destination)));
    for (const destination of new Set(group.map((picked) => picked.destination))) {
      const left = (this.waiting.get(destination) ?? []).filter(({ state }) => {
        const follows = state.orderingKey !== null && state.expiresAt === null && keys.has(keyOf(state, destination));
        return !(follows && states.push(state));
      });
      if (left.length > 0) this.waiting.set(destination, left);
      else this.waiting.delete(destination);
    }
    for (let first = 0; first < states.length; first += PARKED_AT_ONCE) {
      this.track(this.deps.calls.send(await this.deps.store.lines.park(states.slice(first, first + PARKED_AT_ONCE))));
    }
    this.outcome.inLine += states.length;
  }

  private handOver(state: DeliveryState): void {
    this.outcome.withOwnWorkflow++;
    this.track(this.deps.runs.takeOver(state));
  }

  private putBack({ row, destination }: Picked): void {
    this.waiting.set(destination, [row, ...(this.waiting.get(destination) ?? [])]);
  }

  private release({ row, destination, share }: Picked): void {
    this.busyKeys.delete(keyOf(row.state, destination) ?? '');
    this.sending--;
    share.end();
  }

  private abandon(group: Picked[], error: unknown): void {
    this.failure ??= error;
    for (const picked of group) this.release(picked);
  }

  private track(step: Promise<unknown>): void {
    const tracked = step
      .catch((error) => {
        this.failure ??= error;
      })
      .finally(() => this.work.delete(tracked));
    this.work.add(tracked);
  }
}

function needsTimer({ state, options }: StoredDelivery): boolean {
  return (
    options.unresolved !== undefined ||
    (state.nextAttemptAt !== state.updatedAt && msUntil(state.nextAttemptAt, Date.now()) > 0)
  );
}

function keyOf({ orderingKey }: DeliveryState, destination: string): string | undefined {
  return orderingKey === null ? undefined : `${destination} ${orderingKey}`;
}
