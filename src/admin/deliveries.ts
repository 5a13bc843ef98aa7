import { setTimeout } from 'node:timers/promises';
import { awaitSettled, kindOf } from '../client/run-state';
import { callTemporal, firstValueIn } from '../client/temporal-call';
import { type DeliveryRecord, type DeliveryState, isFinal, isSettled, type Kind } from '../core/delivery';
import { hasCode, notFound } from '../core/errors';
import { deliveryId, ID_PATTERN } from '../core/ids';
import { type DeliveryRequest, type EventRequest, type Published, parseSendRequest } from '../core/request';
import { upcomingAttempts } from '../core/schedule';
import { SECOND, toIso } from '../core/time';
import { assertAccepts, retryOf } from '../core/transitions';
import { publishEvent } from './events';
import { type Plan, planDelivery } from './plan';
import type { Services } from './services';

/** How long a cancel waits for the log to show it. Longer means that an attempt is in flight, or no worker is. */
const CANCEL_WAIT_MS = 2 * SECOND;

/** Single deliveries, for callers that can read the log as well as reach Temporal. */
export class DeliveryOperations {
  constructor(private readonly services: Services) {}

  /** Resolves once Temporal has stored the webhook, with its id. */
  async send(request: DeliveryRequest): Promise<string> {
    return (await this.accept('webhook', request)).id;
  }

  /** Posts an order, and returns its record once it has settled or `waitMs` has passed. */
  async submit(request: DeliveryRequest, waitMs: number, signal?: AbortSignal): Promise<DeliveryRecord> {
    const { id, plan } = await this.accept('submission', request);
    const known = plan ? plannedRecord(plan, request) : await this.read(id);
    if (isSettled(known)) return known;
    // The order is accepted. Whatever fails from here on, its caller must get its id, or might post it a second time.
    const settled = await awaitSettled(this.services.runs, id, Date.now() + waitMs, signal).catch(() => undefined);
    return this.read(id).catch(() => (settled ? { ...known, ...settled, upcoming: [] } : known));
  }

  publish(event: EventRequest): Promise<Published> {
    return publishEvent(this.services, event);
  }

  /** With `account`, another account's delivery is not found. */
  async read(id: string, account?: string): Promise<DeliveryRecord> {
    const { history } = this.services.store;
    // The log is read again because the run may have begun and closed in between.
    const record =
      ID_PATTERN.test(id) && ((await history.read(id)) ?? (await this.readUnadmitted(id)) ?? (await history.read(id)));
    if (!record || (account !== undefined && record.account !== account)) throw notFound('delivery', id);
    return record;
  }

  /** Retries a delivery that the caller has just read. */
  async retry(seen: DeliveryState, ifRound?: number): Promise<void> {
    assertAccepts(seen, 'retry');
    if ((ifRound ?? seen.round) !== seen.round) return;
    await this.services.runs.retry(seen, retryOf(seen.status, seen.round));
    await this.services.store.log.markRetried(seen);
  }

  /** Cancels a delivery that the caller has just read. */
  async cancel(seen: DeliveryState): Promise<void> {
    assertAccepts(seen, 'cancel');
    if (isFinal(seen)) return;
    await this.services.runs.cancel(seen);
    const deadline = Date.now() + CANCEL_WAIT_MS;
    for (let pauseMs = 10; Date.now() < deadline; pauseMs *= 1.3) {
      await setTimeout(pauseMs);
      const stored = await this.services.store.log.find(seen.id);
      if (stored && isFinal(stored.state)) return;
    }
  }

  /** Starts a delivery. There is no plan if the log has it already. */
  private async accept(kind: Kind, request: DeliveryRequest): Promise<{ id: string; plan?: Plan }> {
    const { store, runs } = this.services;
    const id = deliveryId(kind, request);
    if (request.idempotencyKey !== undefined && (await store.log.holds(id, request.body))) return { id };
    // This refuses now what the workflow would refuse later.
    const plan = await planDelivery(this.services, { id, kind, createdAt: toIso(Date.now()) }, request);
    if (request.endpointId !== undefined && !plan.endpoint) throw notFound('endpoint', request.endpointId);
    return { id: await runs.start(kind, request, id), plan };
  }

  /** A delivery that Temporal has stored and no worker has yet written to the log, read from its run's input. */
  private async readUnadmitted(id: string): Promise<DeliveryRecord | undefined> {
    const { runs } = this.services;
    const run = await runs.describe(id);
    const kind = run?.status.name === 'RUNNING' ? kindOf(run) : undefined;
    if (!run || !kind) return undefined;

    const { namespace } = runs.temporal.options;
    const firstPage = { namespace, execution: { workflowId: id, runId: run.runId }, maximumPageSize: 1 };
    const { history } = await callTemporal(runs.temporal, () =>
      runs.temporal.workflowService.getWorkflowExecutionHistory(firstPage),
    );
    const input = history?.events?.[0]?.workflowExecutionStartedEventAttributes?.input;
    try {
      const request = parseSendRequest(await firstValueIn(runs.temporal, input?.payloads ?? []));
      const identity = { id, kind, createdAt: run.startTime.toISOString() };
      return plannedRecord(await planDelivery(this.services, identity, request), request);
    } catch (error) {
      if (hasCode(error, 'invalid_request')) return undefined;
      throw error;
    }
  }
}

function plannedRecord({ state, options }: Plan, { body }: DeliveryRequest): DeliveryRecord {
  return { ...state, body, attempts: [], upcoming: upcomingAttempts(state, options.policy.backoff) };
}
