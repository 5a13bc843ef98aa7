import { z } from 'zod';
import { type DeliveryState, isFinal, isSettled, type Kind } from '../core/delivery';
import { isOutage, PostriderError } from '../core/errors';
import { wholeNumber } from '../core/fields';
import { baseName, createCatalog, resolvePolicy } from '../core/policy-catalog';
import type { Policy } from '../core/policy-schema';
import {
  type Published,
  type PublishRequest,
  parsePublishRequest,
  parseSendRequest,
  type SendRequest,
} from '../core/request';
import { SECOND, toIso } from '../core/time';
import { assertAccepts, initialState, retryOf } from '../core/transitions';
import { validate } from '../core/validate';
import { awaitSettled, currentState, describeRun, kindOf, readState, stateIfKnown } from './run-state';
import type { Runs } from './runs';

/** A submission's attempts hold up no query, so one that takes longer than this has no worker. */
const ORDER_QUERY_TIMEOUT_MS = 3 * SECOND;

const waitOptionsSchema = z.strictObject({ waitMs: wholeNumber(0, Number.MAX_SAFE_INTEGER).optional() });
export const retryOptionsSchema = z.strictObject({
  ifRound: wholeNumber(1, 2 ** 31 - 1)
    .optional()
    .describe('Do nothing unless the delivery is still in this round.'),
});

export interface WaitOptions {
  /** After this long, return the state so far. Default: wait until the delivery settles. */
  waitMs?: number;
}

export interface RetryOptions {
  /** Do nothing unless the delivery is still in this round. */
  ifRound?: number;
}

/** Sends deliveries and follows them, through Temporal alone. Every failure is a `PostriderError`. */
export class PostriderClient {
  private readonly policies = new Map(createCatalog());

  /** Use `connect()`, or the `client` of a worker. */
  constructor(
    private readonly runs: Runs,
    private readonly onClose?: () => Promise<void>,
  ) {}

  /** Resolves once Temporal has stored the webhook. */
  async send(request: SendRequest): Promise<{ id: string }> {
    return { id: (await this.start('webhook', request)).id };
  }

  /** Posts an order, and waits like `result`. */
  async submit(request: SendRequest, options: WaitOptions = {}): Promise<DeliveryState> {
    const deadline = deadlineOf(options);
    const accepted = await this.start('submission', request);
    try {
      return await this.wait(accepted.id, deadline, ORDER_QUERY_TIMEOUT_MS);
    } catch (error) {
      // Whatever fails from here on, the caller must get the id, or might post the order a second time.
      if (!isOutage(error)) throw error;
      if (options.waitMs !== undefined) return accepted;
      const message = `The order is stored as ${accepted.id} and will be posted, but the wait for it broke off. Call result() with that id once Temporal answers.`;
      throw new PostriderError(error.code, message, { cause: error });
    }
  }

  /** Sends one webhook to each of the account's endpoints that takes the event type. */
  async publish(request: PublishRequest): Promise<Published> {
    return this.runs.publish(parsePublishRequest(request));
  }

  /** The state now. */
  status(id: string): Promise<DeliveryState> {
    return currentState(this.runs, id);
  }

  /** Waits for `success`, `permanently_failed` or `cancelled`, and returns that state. */
  async result(id: string, options: WaitOptions = {}): Promise<DeliveryState> {
    const deadline = deadlineOf(options);
    const state = await stateIfKnown(this.runs, id);
    return state && isSettled(state) ? state : this.wait(id, deadline);
  }

  /** Starts a new round at once. During an attempt, it takes effect only if that attempt fails. */
  async retry(id: string, options: RetryOptions = {}): Promise<void> {
    const { ifRound } = validate(retryOptionsSchema, options);
    const { kind, closed } = await this.locate(id);
    if (!closed) return this.runs.retry({ id, kind }, retryOf('pending', ifRound));
    assertAccepts(closed, 'retry');
    if ((ifRound ?? closed.round) === closed.round) await this.runs.retry(closed, retryOf(closed.status, closed.round));
  }

  /** Stops the delivery. A request in flight is allowed to finish, and its success wins. */
  async cancel(id: string): Promise<void> {
    const { kind, closed } = await this.locate(id);
    if (closed) assertAccepts(closed, 'cancel');
    if (!closed || !isFinal(closed)) await this.runs.cancel(closed ?? { id, kind });
  }

  /** Closes the connection, unless it was passed in. */
  async close(): Promise<void> {
    await this.onClose?.();
  }

  /** Returns the state that the delivery begins in. */
  private async start(kind: Kind, input: SendRequest): Promise<DeliveryState> {
    const request = parseSendRequest(input);
    // Policies beyond the built-in ones are named at the worker, so an unknown name is asked about.
    if (!this.policies.has(baseName(kind, request.policy))) {
      const named = await this.runs.lookUp<Record<string, Policy>>('policyLookup', null);
      for (const [name, policy] of Object.entries(named)) this.policies.set(name, policy);
    }
    const { name, policy } = resolvePolicy(this.policies, kind, request.policy);
    const id = await this.runs.start(kind, request);
    const { maxAttempts = policy.maxAttempts } = request;
    return initialState({ id, kind, policy: name, maxAttempts, createdAt: toIso(Date.now()) }, request);
  }

  private async wait(id: string, deadline: number, queryTimeoutMs?: number): Promise<DeliveryState> {
    return (await awaitSettled(this.runs, id, deadline)) ?? currentState(this.runs, id, queryTimeoutMs);
  }

  /** An open run takes any signal, with no worker needed to ask first. */
  private async locate(id: string): Promise<{ kind: Kind; closed?: DeliveryState }> {
    const run = await describeRun(this.runs, id);
    const kind = run?.status.name === 'RUNNING' ? kindOf(run) : undefined;
    if (kind) return { kind };
    const closed = await readState(this.runs, id, run);
    return { kind: closed.kind, closed };
  }
}

function deadlineOf(options: WaitOptions): number {
  return Date.now() + (validate(waitOptionsSchema, options).waitMs ?? Number.POSITIVE_INFINITY);
}
