import { z } from 'zod';
import { ACTORS } from '../core/audit';
import type { DeliveryState } from '../core/delivery';
import { wholeNumber } from '../core/fields';
import { deliveryId, eventId } from '../core/ids';
import {
  type Published,
  type PublishRequest,
  parsePublishRequest,
  parseSendRequest,
  type RetryOptions,
  type SendRequest,
} from '../core/request';
import { inSendingSpan } from '../core/tracing';
import { validate } from '../core/validate';
import { settledState } from './await-settled';
import { Deliveries } from './deliveries';
import { currentState } from './run-state';
import type { Runs } from './runs';
import { admitMany } from './send-many';
import { publishThroughWorker } from './start-once';
import { TemporalVantage } from './temporal-vantage';

const waitOptionsSchema = z.strictObject({ waitMs: wholeNumber(0, Number.MAX_SAFE_INTEGER).optional() });

export interface WaitOptions {
  /** After this long, return the state so far. Default: wait until the delivery settles. */
  waitMs?: number;
}

/** Sends deliveries and follows them, through Temporal alone. Every failure is a `PostriderError`. */
export class PostriderClient {
  private readonly deliveries: Deliveries;

  /** Use `connect()`, or the `client` of a worker. */
  constructor(
    private readonly runs: Runs,
    private readonly onClose?: () => Promise<void>,
  ) {
    this.deliveries = new Deliveries(runs, new TemporalVantage(runs), ACTORS.sdk);
  }

  /** Resolves once Temporal has stored the webhook. */
  async send(request: SendRequest): Promise<{ id: string }> {
    return { id: (await this.deliveries.accept('webhook', parseSendRequest(request))).state.id };
  }

  /** Posts an order, and waits like `result`. */
  async submit(request: SendRequest, options: WaitOptions = {}): Promise<DeliveryState> {
    return this.deliveries.submit(parseSendRequest(request), deadlineOf(options));
  }

  /** Sends one webhook to each of the account's endpoints that takes the event type. */
  async publish(request: PublishRequest): Promise<Published> {
    return inSendingSpan('postrider.publish', parsePublishRequest(request), (event) =>
      publishThroughWorker(this.runs, event),
    );
  }

  /** Sends webhooks as batches, which share a workflow for their first attempts. Resolves once all are in the log. */
  sendMany(requests: Iterable<SendRequest> | AsyncIterable<SendRequest>): Promise<{ ids: string[] }> {
    return admitMany(this.runs, 'deliveries', requests, (input) => {
      const request = parseSendRequest(input);
      return { id: deliveryId('webhook', request), request };
    });
  }

  /** Publishes events as batches, and resolves with the events' ids once they and their deliveries are in the log. */
  publishMany(events: Iterable<PublishRequest> | AsyncIterable<PublishRequest>): Promise<{ ids: string[] }> {
    return admitMany(this.runs, 'events', events, (input) => {
      const request = parsePublishRequest(input);
      return { id: eventId(request), request };
    });
  }

  /** The state now. */
  status(id: string): Promise<DeliveryState> {
    return currentState(this.runs, id);
  }

  /** Waits for `success`, `permanently_failed` or `cancelled`, and returns that state. */
  async result(id: string, options: WaitOptions = {}): Promise<DeliveryState> {
    return (await settledState(this.runs, id, deadlineOf(options))) ?? this.status(id);
  }

  /** Starts a new round at once. During an attempt, it takes effect only if that attempt fails. */
  async retry(id: string, options: RetryOptions = {}): Promise<void> {
    await this.deliveries.retry(id, options);
  }

  /** Stops the delivery. A request in flight is allowed to finish, and its success wins. */
  cancel(id: string): Promise<void> {
    return this.deliveries.cancel(id);
  }

  /** Closes the connection, unless it was passed in. */
  async close(): Promise<void> {
    await this.onClose?.();
  }
}

function deadlineOf(options: WaitOptions): number {
  return Date.now() + (validate(waitOptionsSchema, options).waitMs ?? Number.POSITIVE_INFINITY);
}
