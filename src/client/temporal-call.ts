import { type Client, isGrpcServiceError, ServiceError } from '@temporalio/client';
import { ApplicationFailure, type Payload } from '@temporalio/common';
import { isErrorCode, messageOf, PostriderError } from '../core/errors';
import { SECOND } from '../core/time';

const CALL_TIMEOUT_MS = 5 * SECOND;

/** Makes a call that needs only the server, and gives up on it within seconds. */
export async function callTemporal<T>(
  temporal: Client,
  call: () => Promise<T>,
  timeoutMs = CALL_TIMEOUT_MS,
): Promise<T> {
  try {
    return await temporal.withDeadline(Date.now() + timeoutMs, call);
  } catch (error) {
    throw error instanceof ServiceError || isGrpcServiceError(error) ? temporalUnavailable(error) : error;
  }
}

/** Makes a call that a worker has to answer. */
export async function callWorker<T>(temporal: Client, call: () => Promise<T>, timeoutMs: number): Promise<T> {
  try {
    return await callTemporal(temporal, call, timeoutMs);
  } catch (error) {
    if (!(error instanceof PostriderError)) throw reportedError(error) ?? error;
    await callTemporal(temporal, () => temporal.workflowService.getSystemInfo({}));
    const message =
      'No worker answered in time. Start one with `postrider worker`, on the same task queue, and repeat.';
    throw new PostriderError('worker_unavailable', message, { cause: error });
  }
}

export function temporalUnavailable(error: unknown): PostriderError {
  const cause = error instanceof ServiceError && error.cause ? error.cause : error;
  return new PostriderError(
    'temporal_unavailable',
    `Temporal did not answer (${messageOf(cause).slice(0, 200)}). Check that it is running, then repeat the call. ` +
      'A send may have been stored all the same; with an idempotencyKey, repeating it is safe.',
    { cause: error },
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
