// `postrider/workflow`: sending from inside the caller's own workflows. Each call is an activity on Postrider's task
// queue, so the caller's bundle needs no validation or hashing code, and a delivery outlives the workflow that sent it.
import { ApplicationFailure, condition, defineSignal, scheduleActivity, setHandler, uuid4 } from '@temporalio/workflow';
import { bodyOf } from '../src/core/body';
import type { DeliveryState } from '../src/core/delivery';
import { PostriderError } from '../src/core/errors';
import type { Published, PublishRequest, RetryOptions, SendRequest } from '../src/core/request';
import { DEFAULT_TASK_QUEUE } from '../src/core/temporal-names';
import { DAY, MINUTE } from '../src/core/time';
import { type ActivityName, type Args, LONG_ACTIVITY, type Result, refusing } from './call-activity';

export type { DeliveryState, Published, PublishRequest, RetryOptions, SendRequest };

/** A run that Temporal has lost wakes nobody, so a waiting caller looks again, ever more rarely. */
const FIRST_LOOK_AGAIN_MS = 5 * MINUTE;

export interface CallOptions {
  /** Postrider's task queue. Default: `postrider`. */
  taskQueue?: string;
}

export interface WaitOptions extends CallOptions {
  /** After this long, return the state so far. Default: wait until the delivery settles. */
  waitMs?: number;
}

/** Resolves once the webhook is stored. Bad input is an `ApplicationFailure` whose type is the error code. */
export async function send(request: SendRequest, options: CallOptions = {}): Promise<{ id: string }> {
  return { id: await call(options, 'startDelivery', 'webhook', prepared(request)) };
}

/** Posts an order, and waits like `result`. */
export async function submit(request: SendRequest, options: WaitOptions = {}): Promise<DeliveryState> {
  const deadline = deadlineOf(options);
  return settled(await call(options, 'startDelivery', 'submission', prepared(request)), deadline, options);
}

/** Sends one webhook to each of the account's endpoints that takes the event type. */
export function publish(request: PublishRequest, options: CallOptions = {}): Promise<Published> {
  return call(options, 'publishEvent', prepared(request));
}

/** The state now. */
export function status(id: string, options: CallOptions = {}): Promise<DeliveryState> {
  return call(options, 'readDelivery', id);
}

/** Waits until the delivery has settled. After `waitMs`, it returns the state so far. */
export function result(id: string, options: WaitOptions = {}): Promise<DeliveryState> {
  return settled(id, deadlineOf(options), options);
}

/** Starts a new round, unless a condition is not met. During an attempt, it takes effect only if that attempt fails. */
export async function retry(id: string, options: CallOptions & RetryOptions = {}): Promise<{ accepted: boolean }> {
  // Activities repeat, and naming the round keeps a repeat from starting another.
  const { ifStatus, ifRound = (await status(id, options)).round } = options;
  return call(options, 'retryDelivery', id, { ifRound, ifStatus });
}

/** Stops the delivery. A request in flight is allowed to finish, and its success wins. */
export function cancel(id: string, options: CallOptions = {}): Promise<void> {
  return call(options, 'cancelDelivery', id);
}

function deadlineOf({ waitMs = Number.POSITIVE_INFINITY }: WaitOptions): number {
  return Date.now() + waitMs;
}

/** Waits for a signal from the delivery's own run, and so holds no worker's slot. */
async function settled(id: string, deadline: number, options: CallOptions): Promise<DeliveryState> {
  let signal: string | undefined;
  let patienceMs = FIRST_LOOK_AGAIN_MS;
  while (Date.now() < deadline) {
    const answer = await call(options, 'awaitDelivery', id, Math.min(deadline - Date.now(), DAY), { signal });
    if (!answer) continue;
    if (!('signal' in answer)) return answer;
    signal = answer.signal;
    await signalled(signal, Math.min(patienceMs, deadline - Date.now()));
    patienceMs = Math.min(patienceMs * 4, DAY);
  }
  return status(id, options);
}

async function signalled(name: string, waitMs: number): Promise<void> {
  let hasCome = false;
  setHandler(defineSignal(name), () => {
    hasCome = true;
  });
  try {
    if (waitMs > 0) await condition(() => hasCome, waitMs, { summary: 'wait for the delivery' });
  } finally {
    setHandler(defineSignal(name), undefined);
  }
}

function call<Name extends ActivityName>(options: CallOptions, name: Name, ...args: Args<Name>): Promise<Result<Name>> {
  const taskQueue = options.taskQueue ?? DEFAULT_TASK_QUEUE;
  return refusing(scheduleActivity(name, args, { ...LONG_ACTIVITY, taskQueue }));
}

/** Fixes the bytes here, so that no oversized input fails the caller's task, and adds a key, since activities repeat. */
function prepared<T extends SendRequest>(request: T): T {
  try {
    const idempotencyKey = request.idempotencyKey ?? uuid4();
    return { ...request, payload: undefined, body: bodyOf(request), idempotencyKey };
  } catch (error) {
    throw error instanceof PostriderError ? ApplicationFailure.nonRetryable(error.message, error.code) : error;
  }
}
