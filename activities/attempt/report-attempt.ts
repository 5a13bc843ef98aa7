import type { Attempt, DeliveryState } from '../../src/core/delivery';
import { about } from '../../src/core/logger';
import { markFailed, type Traced } from '../../src/core/tracing';
import type { ActivityDeps, AttemptObservation } from '../deps';

/** Gives an attempt its log line, its metrics and its span's attributes. `state` is what it led to. */
export function reportAttempt(
  { logger, observeAttempt }: ActivityDeps,
  { span, traceId }: Traced,
  state: DeliveryState,
  { round, number, url, statusCode, durationMs, error }: Attempt,
  { outcome, latenessMs }: Pick<AttemptObservation, 'outcome' | 'latenessMs'>,
): void {
  const { id, kind, endpointId, account, reference, status } = state;
  logger.info(
    { ...about(state), traceId, kind, endpointId, round, number, statusCode, error: error?.code, durationMs, status },
    'attempt',
  );
  observeAttempt({ kind, outcome, durationMs, latenessMs });
  if (!span.isRecording()) return;
  span.setAttributes({
    'postrider.delivery.id': id,
    'postrider.delivery.kind': kind,
    'postrider.delivery.status': status,
    'postrider.endpoint.id': endpointId ?? undefined,
    'postrider.account': account ?? undefined,
    'postrider.reference': reference ?? undefined,
    'postrider.attempt.round': round,
    'postrider.attempt.number': number,
    'http.request.method': 'POST',
    'http.response.status_code': statusCode ?? undefined,
    // Not the path or the query, which may hold a token.
    'server.address': new URL(url).hostname,
  });
  if (outcome !== 'success') markFailed(span, error?.code ?? String(statusCode));
}
