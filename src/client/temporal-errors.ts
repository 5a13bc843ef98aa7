import { isGrpcServiceError, ServiceError } from '@temporalio/client';
import { NamespaceNotFoundError } from '@temporalio/common';
import { messageOf, PostriderError, quote } from '../core/errors';

export const GRPC = {
  deadlineExceeded: 4,
  notFound: 5,
  permissionDenied: 7,
  resourceExhausted: 8,
  unauthenticated: 16,
};

/** Temporal did not take a call, or did not say that it has. */
export class TemporalUnavailable extends PostriderError {
  constructor(
    /** The cause and the remedy, without what follows for a send. */
    readonly problem: string,
    readonly isThrottled: boolean,
    cause: unknown,
  ) {
    const advice = 'A send may have been stored all the same; with an idempotencyKey, repeating it is safe.';
    super('temporal_unavailable', `${problem} ${advice}`, { cause });
  }
}

export function grpcStatusOf(error: unknown): number | undefined {
  return (causeOf(error) as { code?: number } | undefined)?.code;
}

/** What an error of Temporal's client means to a caller; undefined if it is not about reaching Temporal. */
export function explainTemporal(error: unknown): PostriderError | undefined {
  const wrongSetting = (message: string) => new PostriderError('invalid_settings', message, { cause: error });
  if (error instanceof NamespaceNotFoundError) {
    return wrongSetting(`Temporal has no namespace ${quote(error.namespace)}. Check TEMPORAL_NAMESPACE, or create it.`);
  }
  if (!(error instanceof ServiceError || isGrpcServiceError(error))) return undefined;
  const status = grpcStatusOf(error);
  if (status === GRPC.permissionDenied || status === GRPC.unauthenticated) {
    return wrongSetting(
      `Temporal refused the credentials (${excerptOf(error)}). Check TEMPORAL_API_KEY or the client certificate, and that they are for this namespace.`,
    );
  }
  return status === GRPC.resourceExhausted ? throttled(error) : unreachable(error);
}

export function throttled(error: unknown): TemporalUnavailable {
  const problem = `Temporal is running, but is throttling this namespace or is overloaded (${excerptOf(error)}). Send more slowly or in batches, or raise the namespace's limit.`;
  return new TemporalUnavailable(problem, true, error);
}

export function unreachable(error: unknown, advice = 'Check that it is running.'): TemporalUnavailable {
  return new TemporalUnavailable(`Temporal did not answer (${excerptOf(error)}). ${advice}`, false, error);
}

function causeOf(error: unknown): unknown {
  return error instanceof ServiceError && error.cause ? error.cause : error;
}

function excerptOf(error: unknown): string {
  return messageOf(causeOf(error)).slice(0, 200);
}
