import { ApplicationFailure } from '@temporalio/common';
import type { AttemptInput, AttemptResult } from '../../src/core/attempt-protocol';
import { SIGNALS } from '../../src/core/temporal-names';
import type { ActivityDeps } from '../deps';
import { attempt } from './attempt';

/**
 * One attempt under Temporal's retry policy. Only a receiver's retryable failure is a retryable failure here; every
 * failure carries its result in its details.
 */
export async function submitOrder(deps: ActivityDeps, input: AttemptInput): Promise<AttemptResult> {
  const result = await attempt(deps, input);
  const failure = (type: string, message: string, nonRetryable: boolean) =>
    ApplicationFailure.create({ type, message, nonRetryable, details: [result], category: 'BENIGN' });

  if (result.type === 'not_sent')
    throw failure('NotSent', `Not sent: ${result.error ?? result.waitingFor ?? result.cause}`, true);
  const { state, unrecorded, attempted } = result;
  if (state.status === 'permanently_failed')
    throw failure(state.reason ?? 'failed', state.lastError ?? 'Not sent.', true);
  if (state.status !== 'failed') return result;
  // The workflow takes over where the log could not be written, or where the wait has begun already.
  const leavesRetryPolicy = unrecorded !== undefined || !attempted;
  // For display, and so that the run can give a restored log this attempt back.
  if (!leavesRetryPolicy) await deps.runs.signal(input.id, SIGNALS.progress, state).catch(() => {});
  throw failure('AttemptFailed', `Attempt ${state.attemptCount}: ${state.lastError}`, leavesRetryPolicy);
}
