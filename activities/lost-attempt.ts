import type { Attempt } from '../src/core/delivery';
import { baseWaitMs } from '../src/core/schedule';
import { toIso } from '../src/core/time';
import { afterAttempt } from '../src/core/transitions';
import type { StoredDelivery } from '../src/store/delivery-log';
import type { Store } from '../src/store/store';

/**
 * Reads a delivery while none of its attempts is running. If a worker died in the middle of a submission's request,
 * the order may have arrived: that attempt is written to the log first, and counts.
 */
export async function loadDelivery({ log }: Store, id: string, voidMark?: number): Promise<StoredDelivery | undefined> {
  const stored = await log.find(id);
  if (!stored || stored.sendingSince === null) return stored;
  const { state, options, sendingSince } = stored;
  if (sendingSince === voidMark) {
    await log.markSending(state, null);
    return { state, options, sendingSince: null };
  }
  const lost: Attempt = {
    round: state.round,
    number: state.attemptCount + 1,
    url: state.url ?? '',
    startedAt: toIso(sendingSince),
    durationMs: Math.max(0, Math.min(Date.now() - sendingSince, options.policy.timeoutMs)),
    statusCode: null,
    error: { code: 'interrupted', message: 'The worker stopped during the request, and its answer is lost.' },
    mayHaveArrived: true,
    location: null,
    responseBody: null,
  };
  const next = afterAttempt(state, lost, { outcome: 'retry' }, baseWaitMs(options.policy.backoff, lost.number));
  return { state: await log.record(next, lost), options, sendingSince: null };
}
