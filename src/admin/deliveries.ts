import { setTimeout } from 'node:timers/promises';
import { Deliveries } from '../client/deliveries';
import { claimantOf } from '../client/priority';
import { type DeliveryRecord, type DeliveryState, isFinal, type Kind, type Status } from '../core/delivery';
import { notFound } from '../core/errors';
import { deliveryId, eventId } from '../core/ids';
import type { DeliveryRequest, EventRequest, Published, RetryOptions, SendRequest } from '../core/request';
import { SECOND } from '../core/time';
import { inSpan, joining } from '../core/tracing';
import { admitBatch } from '../sending/batch';
import { LogVantage } from '../sending/log-vantage';
import { publishBatch, publishEvent } from '../sending/publish';
import type { Services } from '../sending/services';

/** How long a cancel waits for the log to show it. Longer means that an attempt is in flight, or no worker is. */
const CANCEL_WAIT_MS = 2 * SECOND;

/** Single deliveries, with their bodies and attempts, for callers that can read the log as well as reach Temporal. */
export class DeliveryOperations {
  private readonly vantage: LogVantage;
  private readonly deliveries: Deliveries;

  constructor(private readonly services: Services) {
    this.vantage = new LogVantage(services, true);
    this.deliveries = new Deliveries(services.runs, this.vantage, services.actor);
  }

  /** Throws `overloaded` if a send would have to wait for long. */
  async assertRoom(kind: Kind, request: Pick<SendRequest, 'account' | 'endpointId' | 'url'>): Promise<void> {
    const { runs, store } = this.services;
    const account = request.account ?? (request.endpointId && (await store.endpoints.ownerOf(request.endpointId)));
    runs.intake?.assertRoom(claimantOf(kind, { ...request, account }));
  }

  /** Resolves once Temporal has stored the webhook, with its id. */
  async send(request: DeliveryRequest): Promise<string> {
    return (await this.deliveries.accept('webhook', request)).state.id;
  }

  /** Posts an order, and returns its record once it has settled or `waitMs` has passed. */
  async submit(request: DeliveryRequest, waitMs: number, signal?: AbortSignal): Promise<DeliveryRecord> {
    const state = await this.deliveries.submit(request, Date.now() + waitMs, signal);
    const record = await this.read(state.id).catch(() => undefined);
    // Without the log, or with one that a restore has set back, the run's word is the better one.
    return record && record.revision >= state.revision
      ? record
      : {
          ...state,
          body: request.body,
          workflowId: state.id,
          isCancelPending: false,
          attempts: record?.attempts ?? [],
          attemptsCursor: record?.attemptsCursor ?? null,
          upcoming: [],
        };
  }

  /** Resolves once the webhooks are in the log and their batch has started, with their ids. */
  sendBatch(requests: DeliveryRequest[], traceparent?: string): Promise<string[]> {
    return inSpan('postrider.batch', 'PRODUCER', traceparent, async (traced) => {
      const items = requests.map((request) => ({
        id: deliveryId('webhook', request),
        request: joining(traced, request),
      }));
      await admitBatch(this.services, items, { isStrict: true });
      return items.map(({ id }) => id);
    });
  }

  publish(event: EventRequest): Promise<Published> {
    return publishEvent(this.services, event);
  }

  /** Resolves with the events' ids. */
  publishBatch(events: EventRequest[], traceparent?: string): Promise<string[]> {
    return inSpan('postrider.batch', 'PRODUCER', traceparent, async (traced) => {
      const items = events.map((request) => ({ id: eventId(request), request: joining(traced, request) }));
      await publishBatch(this.services, items);
      return items.map(({ id }) => id);
    });
  }

  /** With `account`, another account's delivery is not found. */
  async read(id: string, account?: string): Promise<DeliveryRecord> {
    const record = await this.vantage.record(id);
    if (account !== undefined && record.account !== account) throw notFound('delivery', id);
    return record;
  }

  /** Returns false if a condition was not met. A number stands for `ifRound`. */
  retry({ id }: Pick<DeliveryState, 'id'>, conditions?: RetryOptions | number): Promise<boolean> {
    return this.deliveries.retry(id, typeof conditions === 'number' ? { ifRound: conditions } : conditions);
  }

  /** Returns the status that the log then shows, if it has the delivery. */
  async cancel({ id }: Pick<DeliveryState, 'id'>): Promise<Status | undefined> {
    await this.deliveries.cancel(id);
    await this.services.store.log.noteCancel(id);
    const deadline = Date.now() + CANCEL_WAIT_MS;
    for (let pauseMs = 10; ; pauseMs *= 1.3) {
      const state = (await this.services.store.log.find(id))?.state;
      if ((state && isFinal(state)) || Date.now() > deadline) return state?.status;
      await setTimeout(pauseMs);
    }
  }
}
