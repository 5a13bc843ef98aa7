import { type DeliveryState, isFinal, isSettled, type Kind, STATUSES } from '../core/delivery';
import { isOutage, isRefusal, PostriderError } from '../core/errors';
import { deliveryId } from '../core/ids';
import { assertFitsKind, type DeliveryRequest, type RetryOptions, retryOptionsSchema } from '../core/request';
import { SECOND, toIso } from '../core/time';
import { inSendingSpan } from '../core/tracing';
import { assertAccepts, meets, type RetryCondition, retryOf } from '../core/transitions';
import { validate } from '../core/validate';
import { awaitSettled } from './await-settled';
import { refusalOf } from './run-state';
import type { Runs } from './runs';
import { startDelivery } from './start-once';

/** A submission's attempts hold up no query, so one that takes longer than this has no worker. */
const ORDER_QUERY_TIMEOUT_MS = 3 * SECOND;

export type Identity = Pick<DeliveryState, 'id' | 'kind' | 'createdAt'>;

/** How a caller learns about deliveries: the SDK through Temporal alone, a server from the log as well. */
export interface Vantage {
  /** Refuses now what a run would refuse later. Returns the first state, or the present one of a repeat. */
  vet(identity: Identity, request: DeliveryRequest): Promise<{ state: DeliveryState; isRepeat?: boolean }>;
  stateNow(id: string, timeoutMs?: number): Promise<DeliveryState>;
  /** The state to judge a retry or a cancel by; or only the kind, to leave the judging to an open run. */
  beforeCommand(id: string): Promise<DeliveryState | Kind>;
  noteRetry?(id: string, condition: RetryCondition): Promise<void>;
}

/** Accept, retry and cancel, for every interface. Requests have been checked before they come here. */
export class Deliveries {
  constructor(
    private readonly runs: Runs,
    private readonly vantage: Vantage,
    /** Who retries and cancels, for the audit trail. */
    private readonly actor: string,
  ) {}

  /** Resolves once Temporal has stored the delivery. There is no `runId` if the log had it already. */
  accept(kind: Kind, given: DeliveryRequest): Promise<{ state: DeliveryState; runId?: string }> {
    return inSendingSpan(kind === 'webhook' ? 'postrider.send' : 'postrider.submit', given, async (request) => {
      assertFitsKind(kind, request);
      const id = deliveryId(kind, request);
      const { state, isRepeat } = await this.vantage.vet({ id, kind, createdAt: toIso(Date.now()) }, request);
      return { state, runId: isRepeat ? undefined : await startDelivery(this.runs, kind, request, id, state.account) };
    });
  }

  /** Posts an order, and returns its state once it has settled, at `deadline`, or when `signal` aborts. */
  async submit(request: DeliveryRequest, deadline: number, signal?: AbortSignal): Promise<DeliveryState> {
    const { runs } = this;
    const { state: accepted, runId } = await this.accept('submission', request);
    const { id } = accepted;
    if (!runId && isSettled(accepted)) return accepted;
    try {
      const state =
        (await awaitSettled(runs, id, deadline, signal)) ?? (await this.vantage.stateNow(id, ORDER_QUERY_TIMEOUT_MS));
      // The log remembers a key for longer than Temporal does, so that state may be another order's.
      const refusal = request.idempotencyKey && runId && (await refusalOf(runs, await runs.describe(id, runId)));
      if (refusal) throw refusal;
      return state;
    } catch (error) {
      if (isRefusal(error)) throw error;
      // Whatever else fails, the caller must get the id, or might post the order a second time.
      if (Number.isFinite(deadline)) return accepted;
      const message = `The order is stored as ${id} and will be posted, but the wait for it broke off. Call result() with that id once Temporal answers.`;
      throw new PostriderError(isOutage(error) ? error.code : 'internal_error', message, { cause: error });
    }
  }

  /** Returns false if a condition is known not to be met. */
  async retry(id: string, options: RetryOptions = {}): Promise<boolean> {
    const asked = validate(retryOptionsSchema, options);
    const seen = await this.vantage.beforeCommand(id);
    if (typeof seen === 'string') return this.runs.retry({ id, kind: seen }, asked, this.actor).then(() => true);
    if (!meets(seen, { ...asked, ifStatus: asked.ifStatus ?? STATUSES })) return false;
    assertAccepts(seen, 'retry');
    const condition = retryOf(seen, asked);
    await this.runs.retry(seen, condition, this.actor);
    await this.vantage.noteRetry?.(id, condition);
    return true;
  }

  async cancel(id: string): Promise<void> {
    const seen = await this.vantage.beforeCommand(id);
    if (typeof seen === 'string') return this.runs.cancel({ id, kind: seen }, this.actor);
    assertAccepts(seen, 'cancel');
    if (!isFinal(seen)) await this.runs.cancel(seen, this.actor);
  }
}
