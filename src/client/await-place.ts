import { setTimeout } from 'node:timers/promises';
import { isOutage, PostriderError } from '../core/errors';
import { KNOWN_QUERY } from '../core/temporal-names';
import { SECOND } from '../core/time';
import { refusalOf } from './run-state';
import type { Runs } from './runs';
import { callWorker } from './temporal-call';

const PLACE_TIMEOUT_MS = 20 * SECOND;

/** Runs are admitted in no set order, so an ordered send may answer only once its run has written it to the log. */
export async function awaitPlace(runs: Runs, id: string): Promise<void> {
  const deadline = Date.now() + PLACE_TIMEOUT_MS;
  const ask = () => runs.temporal.workflow.getHandle(id).query(KNOWN_QUERY);
  const unplaced = (code: PostriderError['code'], cause?: unknown) =>
    new PostriderError(
      code,
      `The delivery is stored as ${id} and will be sent, but it has no place under its orderingKey yet, so a later one could overtake it. Check that a worker and the database are running. Repeat the call only if it had an idempotencyKey.`,
      { cause },
    );
  for (let pauseMs = 20; Date.now() < deadline; pauseMs = Math.min(pauseMs * 2, SECOND)) {
    const known = await callWorker(runs.temporal, ask, Math.max(SECOND, deadline - Date.now())).catch((error) =>
      Promise.reject(isOutage(error) ? unplaced(error.code, error) : error),
    );
    if (known) return;
    const refusal = await refusalOf(runs, await runs.describe(id));
    if (refusal) throw refusal;
    await setTimeout(pauseMs);
  }
  throw unplaced('database_unavailable');
}
