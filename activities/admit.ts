import { planDelivery } from '../src/admin/plan';
import type { Admission, AdmitInput, DeliveryInput } from '../src/core/attempt-protocol';
import type { DeliveryState } from '../src/core/delivery';
import { invalidField, notFound } from '../src/core/errors';
import { ID_PATTERN, ID_RULE } from '../src/core/ids';
import { type DeliveryRequest, parseSendRequest } from '../src/core/request';
import { WORKFLOW_TYPES } from '../src/core/temporal-names';
import { msUntil } from '../src/core/time';
import type { RequestOptions } from '../src/store/delivery-rows';
import type { ActivityDeps } from './deps';
import { loadDelivery } from './lost-attempt';
import { recheck } from './target';

/** Checks a run's input, then writes the delivery to the log or adopts the one that is there. */
export async function admit(
  deps: ActivityDeps,
  { id, kind, startedAt, input, voidMark }: AdmitInput,
): Promise<Admission> {
  const { store, searchable } = deps;
  const admission = async (state: DeliveryState, { policy, notify }: RequestOptions, waitMs: number) => {
    // After the row is written, so that a deactivation either shows here or finds the row. An attempt looks for itself.
    return { state: waitMs > 0 ? await recheck(deps, state) : state, policy, notify, waitMs, searchable };
  };
  if (!ID_PATTERN.test(id)) throw invalidField('workflowId', `${ID_RULE}.`);

  const request = requestIn(input);
  if (request) {
    const { state, options, waitMs } = await planDelivery(deps, { id, kind, createdAt: startedAt }, request);
    if (await store.log.insert(state, options, Buffer.from(request.body))) return admission(state, options, waitMs);
    await store.log.holds(id, request.body);
  }

  const stored = await loadDelivery(store, id, voidMark);
  if (!stored) throw notFound('delivery', id);
  if (stored.state.kind !== kind) {
    throw invalidField('workflowId', `belongs to a ${stored.state.kind}. Start ${WORKFLOW_TYPES[stored.state.kind]}.`);
  }
  return admission(stored.state, stored.options, msUntil(stored.state.nextAttemptAt, Date.now()));
}

/** The request in a run's input, or undefined if it only says to take the delivery from the log. */
function requestIn(input: unknown): DeliveryRequest | undefined {
  if (typeof input !== 'object' || input === null || Array.isArray(input)) return parseSendRequest(input);
  const { redrive = false, resume = false, ...fields } = input as DeliveryInput;
  if (typeof redrive !== 'boolean') throw invalidField('redrive', 'must be true or false.');
  if ((redrive || resume) && Object.keys(fields).length === 0) return undefined;
  // Temporal's converter has parsed the JSON already, so its digits and key order are gone.
  if ('payload' in fields) throw invalidField('payload', 'a workflow takes the exact text to send as body. Use body.');
  return parseSendRequest(fields);
}
