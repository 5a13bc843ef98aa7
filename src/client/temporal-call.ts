import { type Client, Connection, ServiceError } from '@temporalio/client';
import { ApplicationFailure, type Payload } from '@temporalio/common';
import { isErrorCode, PostriderError } from '../core/errors';
import { SECOND } from '../core/time';
import { explainTemporal, GRPC, grpcStatusOf, TemporalUnavailable, throttled } from './temporal-errors';

/** Together, the 5 s within which a caller is told the cause. */
const CALL_TIMEOUT_MS = 4.5 * SECOND;
const PROBE_TIMEOUT_MS = 0.5 * SECOND;

/** Makes a call that needs only the server, and gives up on it within seconds. */
export async function callTemporal<T>(
  temporal: Client,
  call: () => Promise<T>,
  timeoutMs = CALL_TIMEOUT_MS,
): Promise<T> {
  try {
    return await within(temporal, call, timeoutMs);
  } catch (error) {
    // The SDK repeats a throttled call until its time is up, and does not say why. The probe is not throttled.
    if (grpcStatusOf(error) === GRPC.deadlineExceeded && (await isAnswering(temporal))) throw throttled(error);
    throw explainTemporal(error) ?? error;
  }
}

/** Makes a call that a worker has to answer. */
export async function callWorker<T>(temporal: Client, call: () => Promise<T>, timeoutMs: number): Promise<T> {
  try {
    return await within(temporal, call, timeoutMs);
  } catch (error) {
    const known = explainTemporal(error);
    if (!(known instanceof TemporalUnavailable) || known.isThrottled) throw known ?? reportedError(error) ?? error;
    await callTemporal(temporal, () => temporal.workflowService.getSystemInfo({}));
    const message =
      'No worker answered in time. Start one with `postrider worker`, on the same task queue, and repeat. If one is running, Temporal may be throttling the namespace.';
    throw new PostriderError('worker_unavailable', message, { cause: error });
  }
}

/** A worker's connection goes on retrying past the deadline, so its calls get a timer of our own. */
function within<T>(temporal: Client, call: () => Promise<T>, timeoutMs: number): Promise<T> {
  const answer = temporal.withDeadline(Date.now() + timeoutMs, call);
  // This kind must not be left behind: a retry that fires after its connection has closed is an uncaught exception.
  if (temporal.connection instanceof Connection) return answer;
  return new Promise((resolve, reject) => {
    const giveUp = () =>
      reject(Object.assign(new ServiceError(`no answer in ${timeoutMs} ms`), { code: GRPC.deadlineExceeded }));
    const timer = setTimeout(giveUp, timeoutMs);
    void answer.then(resolve, reject).finally(() => clearTimeout(timer));
  });
}

function isAnswering(temporal: Client): Promise<boolean> {
  return within(temporal, () => temporal.workflowService.getSystemInfo({}), PROBE_TIMEOUT_MS).then(
    Boolean,
    () => false,
  );
}

/** The error of ours that a workflow or an activity failed with, if that is what happened. */
export function reportedError(error: unknown): PostriderError | undefined {
  const failure = applicationFailureOf(error);
  return isErrorCode(failure?.type) ? new PostriderError(failure.type, failure.message, { cause: error }) : undefined;
}

export function applicationFailureOf(error: unknown): ApplicationFailure | undefined {
  if (error instanceof ApplicationFailure) return error;
  return error instanceof Error ? applicationFailureOf(error.cause) : undefined;
}

/** Resolves to undefined if the call fails with an error of this class. */
export async function unless<T>(
  expected: abstract new (...args: never[]) => Error,
  call: Promise<T>,
): Promise<T | undefined> {
  try {
    return await call;
  } catch (error) {
    if (error instanceof expected) return undefined;
    throw error;
  }
}

/** Decodes a run's input or result as it stands in a history. */
export async function firstValueIn(temporal: Client, encoded: Payload[]): Promise<unknown> {
  const { payloadCodecs, payloadConverter } = temporal.options.loadedDataConverter;
  let payloads = encoded;
  for (const codec of payloadCodecs.toReversed()) payloads = await codec.decode(payloads);
  return payloads[0] && payloadConverter.fromPayload(payloads[0]);
}
