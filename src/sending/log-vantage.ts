import type { Identity, Vantage } from '../client/deliveries';
import { kindOf, knownBy } from '../client/run-state';
import { isOpen } from '../client/runs';
import type { DeliveryRecord, DeliveryState } from '../core/delivery';
import { notFound } from '../core/errors';
import { ID_PATTERN } from '../core/ids';
import type { DeliveryRequest } from '../core/request';
import { upcomingAttempts } from '../core/schedule';
import type { RetryCondition } from '../core/transitions';
import { assertSound, planDelivery } from './plan';
import { reconcile } from './reconcile';
import { findRepeat } from './repeats';
import { findRequest } from './run-input';
import type { Services } from './services';

/** What a process with the database can learn of deliveries. */
export class LogVantage implements Vantage {
  constructor(
    private readonly services: Services,
    /** Without this, a wrong endpoint is accepted and the delivery fails, as with the SDK. */
    private readonly refusesWrongEndpoint: boolean,
  ) {}

  async vet(identity: Identity, request: DeliveryRequest): Promise<{ state: DeliveryState; isRepeat?: boolean }> {
    const repeat = request.idempotencyKey && (await findRepeat(this.services.store, identity.id, request));
    if (repeat) return { state: repeat.present, isRepeat: true };
    const plan = await planDelivery(this.services, identity, request);
    assertSound(plan, request, this.refusesWrongEndpoint);
    return plan;
  }

  async stateNow(id: string): Promise<DeliveryState> {
    const { body, workflowId, isCancelPending, attempts, attemptsCursor, upcoming, ...state } = await this.record(id);
    return state;
  }

  async beforeCommand(id: string): Promise<DeliveryState> {
    // After a restore, the log may show as failed what has since been delivered.
    const stored = ID_PATTERN.test(id) ? await reconcile(this.services, id) : undefined;
    return stored?.present ?? this.stateNow(id);
  }

  noteRetry(id: string, condition: RetryCondition): Promise<void> {
    return this.services.store.log.noteRetry(id, condition);
  }

  async record(id: string): Promise<DeliveryRecord> {
    if (!ID_PATTERN.test(id)) throw notFound('delivery', id);
    const { history } = this.services.store;
    const logged = await history.read(id);
    if (logged) return logged;
    const ofRun = await this.recordOfOpenRun(id);
    // The run may have written to the log meanwhile, and only the log has its attempts.
    const record = (await history.read(id)) ?? ofRun;
    if (!record) throw notFound('delivery', id);
    return record;
  }

  /** A delivery that Temporal has and the log lacks: no worker has admitted it yet, or a restore has lost it. */
  private async recordOfOpenRun(id: string): Promise<DeliveryRecord | undefined> {
    const { runs } = this.services;
    const run = await runs.describe(id);
    if (!isOpen(run)) return undefined;
    const kind = kindOf(run);
    const request = kind && (await findRequest(runs, id));
    if (!kind || !request) return undefined;
    const plan = await planDelivery(this.services, { id, kind, createdAt: run.startTime.toISOString() }, request);
    const { state, policy = plan.options.policy } = (await knownBy(runs, run)) ?? { state: plan.state };
    return {
      ...state,
      body: request.body,
      workflowId: id,
      isCancelPending: false,
      attempts: [],
      attemptsCursor: null,
      upcoming: upcomingAttempts(state, policy.backoff),
    };
  }
}
