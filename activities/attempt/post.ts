import type { Advanced, AttemptResult, NotSent } from '../../src/core/attempt-protocol';
import { signingSecrets } from '../../src/core/credentials';
import type { Attempt, DeliveryState } from '../../src/core/delivery';
import { messageOf } from '../../src/core/errors';
import { about } from '../../src/core/logger';
import { leaseEnd } from '../../src/core/lost-request';
import { holdMs, nextWaitMs, parseRetryAfter } from '../../src/core/schedule';
import { toIso } from '../../src/core/time';
import { inSpan, type Traced } from '../../src/core/tracing';
import { afterAttempt } from '../../src/core/transitions';
import { EXCERPT_BYTES, type Exchange, judge, textOf, unsent } from '../../src/core/verdict';
import { AccessToken } from '../../src/http/access-tokens';
import { requestHeaders } from '../../src/http/request-headers';
import type { Slot } from '../../src/http/slots';
import { agree } from '../../src/sending/agree';
import { changeDelivery } from '../../src/sending/change';
import { reconcile } from '../../src/sending/reconcile';
import type { StoredDelivery } from '../../src/store/delivery-log';
import type { Change } from '../../src/store/delivery-writes';
import type { ActivityDeps } from '../deps';
import { reportAttempt } from './report-attempt';
import type { Target } from './target';

type Delivery = Pick<StoredDelivery, 'state' | 'options'>;
/** Writes an outcome, and resolves to undefined if the log has moved on. */
export type RecordOutcome = (change: Change) => Promise<DeliveryState | undefined>;

interface Posting {
  deps: ActivityDeps;
  target: Target;
  record: RecordOutcome;
  traced: Traced;
}

export function notSent(cause: NotSent['cause'], details: Partial<NotSent> = {}): NotSent {
  return { type: 'not_sent', cause, waitMs: 0, lane: 'main', ...details };
}

/** Signs the delivery, posts it and writes the outcome to the log. Once the request has gone out, nothing throws. */
export function post(
  deps: ActivityDeps,
  stored: Delivery & { body: Buffer },
  target: Target,
  slot: Pick<Slot, 'timed'>,
  signal: AbortSignal,
  record: RecordOutcome = ({ seen, next, ...companions }) => changeDelivery(deps, seen, next, companions),
): Promise<AttemptResult> {
  return inSpan('postrider.attempt', 'CLIENT', stored.options.traceparent, (traced) =>
    signAndPost({ deps, target, record, traced }, stored, slot, signal),
  );
}

async function signAndPost(
  posting: Posting,
  stored: Delivery & { body: Buffer },
  slot: Pick<Slot, 'timed'>,
  signal: AbortSignal,
): Promise<AttemptResult> {
  const { deps, target, traced } = posting;
  const { state, options, body } = stored;
  const credentials = target.credentials();
  const { oauth2, tls } = credentials;
  const connection = { isMerchants: target.isMerchants, tls, limits: options.policy };
  // Before an order is marked, so that nothing which befalls the token can leave the order in doubt.
  const askedAt = Date.now();
  const token = oauth2 && (await deps.accessTokens.obtain({ ...connection, oauth2, endpointId: target.destination }));
  if (token && !(token instanceof AccessToken)) {
    if (token.code === 'interrupted') return notSent('error', { error: token.message });
    return conclude(posting, stored, unsent(token), askedAt);
  }
  const authorization = token?.authorization ?? credentials.basicAuth;
  const login = authorization === null ? undefined : { Authorization: authorization };
  const message = {
    id: state.id,
    eventType: state.eventType,
    body,
    contentType: options.contentType,
    headers: [
      traced.traceparent ? { traceparent: traced.traceparent } : undefined,
      options.headers,
      login,
      credentials.headers,
    ],
  };
  const markedAt = Date.now();
  const headers = requestHeaders(message, options.policy, signingSecrets(credentials, markedAt), markedAt);

  const isSubmission = state.kind === 'submission';
  const marked = isSubmission ? { ...state, sendingSince: toIso(markedAt) } : state;
  if (isSubmission) {
    try {
      // Of two workers that both believe that it is their turn, only one gets the mark.
      if (!(await changeDelivery(deps, state, marked))) return notSent('busy');
    } catch (error) {
      return notSent('error', { error: messageOf(error), voidMark: markedAt });
    }
  }

  const startedAt = Date.now();
  const request = { url: target.url, ...connection, headers, body, needsAnswer: isSubmission, signal };
  // A worker that has stalled past its lease has been replaced.
  const notAfter = isSubmission ? leaseEnd(markedAt, options.policy) : undefined;
  const exchange = await slot.timed(() => deps.sender.post({ ...request, notAfter }));
  const abandoned = exchange.error?.code === 'interrupted' && exchange.statusCode === null;
  // Our own doing, so a webhook makes this attempt again. An order that went out may have been placed, and counts.
  if (abandoned && !(isSubmission && exchange.sent)) {
    return notSent('error', { error: exchange.error?.message, voidMark: markedAt });
  }
  // Not the delivery's fault either, and a 401 would end an order for good.
  if (token?.wasRevokedBy(exchange.statusCode)) {
    return notSent('error', {
      error: 'The receiver no longer takes the access token, so a new one is fetched.',
      isTokenRevoked: true,
      voidMark: markedAt,
    });
  }
  return conclude(posting, { state: marked, options }, exchange, startedAt);
}

async function conclude(
  { deps, target, record, traced }: Posting,
  { state, options: { policy } }: Delivery,
  exchange: Exchange,
  startedAt: number,
): Promise<Advanced> {
  const { slots, logger } = deps;
  const endedAt = Date.now();
  const verdict = judge(state.kind, policy, exchange);
  const attempt: Attempt = {
    round: state.round,
    number: state.attemptCount + 1,
    url: target.url,
    startedAt: toIso(startedAt),
    durationMs: endedAt - startedAt,
    statusCode: exchange.statusCode,
    error: verdict.error ?? null,
    mayHaveArrived: verdict.mayHaveArrived ?? false,
    location: exchange.location,
    responseBody: exchange.statusCode === null ? null : textOf(exchange, EXCERPT_BYTES),
  };
  const retryAfterMs = parseRetryAfter(exchange.retryAfter, endedAt);
  const waitMs = nextWaitMs(policy, attempt.number, Math.random(), retryAfterMs);
  const pauseMs = holdMs(policy, exchange.statusCode, retryAfterMs);
  const next = afterAttempt(state, attempt, verdict, waitMs);

  const { id, status } = next;
  const latenessMs = Math.max(0, startedAt - Date.parse(state.nextAttemptAt ?? state.createdAt));
  reportAttempt(deps, traced, next, attempt, { outcome: verdict.outcome, latenessMs });

  const result: Advanced = {
    type: 'advanced',
    state: next,
    attempted: true,
    waitMs: status === 'failed' ? waitMs : 0,
    lane: slots.responsiveness.isSlow(target.destination) ? 'overflow' : 'main',
  };
  const writeLate = () => agree(deps, next, { state: next, attempt, policy });
  try {
    const recorded = await record({
      seen: state,
      next,
      attempt,
      holdUntil: pauseMs && endedAt + pauseMs,
      disableAfterMs: policy.disableAfterMs,
    });
    if (recorded) return { ...result, state: recorded };
    // The log has been restored, or has given this request up for lost; and then nobody may be waiting for this result.
    await writeLate();
    await reconcile(deps, id);
    return { ...result, unrecorded: attempt };
  } catch (error) {
    logger.error({ ...about(next), traceId: traced.traceId, error: messageOf(error) }, 'attempt not recorded yet');
    deps.outcomes.keep(id, error, writeLate);
    return { ...result, unrecorded: attempt };
  }
}
