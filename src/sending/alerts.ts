import { startEvent } from '../client/start-once';
import { OPERATOR_ACCOUNT } from '../core/delivery';
import { hasCode } from '../core/errors';
import { sha256 } from '../core/ids';
import { toIso } from '../core/time';
import type { Services } from './services';

export type AlertType =
  | 'delivery.permanently_failed'
  | 'delivery.refused'
  | 'submission.settled'
  | 'endpoint.failing'
  | 'endpoint.recovered'
  | 'endpoint.deactivated';

/** Publishes an event to the operator's account, once for each `key`. */
export async function raiseAlert({ store, runs }: Services, type: AlertType, key: string, data: object): Promise<void> {
  const body = JSON.stringify({ type, timestamp: toIso(Date.now()), data });
  const event = { account: OPERATOR_ACCOUNT, eventType: type, body, idempotencyKey: sha256(`${type}:${key}`) };
  if ((await store.endpoints.subscribers([event])).flat().length === 0) return;
  try {
    await startEvent(runs, event);
  } catch (error) {
    // A repeat differs from the first in its timestamp.
    if (!hasCode(error, 'idempotency_conflict')) throw error;
  }
}
