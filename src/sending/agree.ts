import type { Identity } from '../client/deliveries';
import { agreedState, type Known } from '../core/agreement';
import { destinationOf } from '../core/line';
import { about } from '../core/logger';
import { lostRequest } from '../core/lost-request';
import type { StoredDelivery } from '../store/delivery-log';
import { changeDelivery } from './change';
import { planDelivery } from './plan';
import { findRequest } from './run-input';
import type { Services } from './services';

/**
 * The one way in which the log and a run come back into agreement. The log is given what it has lost, as in a restore,
 * and the answer has what the run has missed. Undefined if it was erased, or neither has the request any more.
 */
export async function agree(
  services: Services,
  identity: Identity,
  known?: Known,
): Promise<StoredDelivery | undefined> {
  const { store, logger } = services;
  for (;;) {
    const stored = await store.log.find(identity.id);
    if (!stored) {
      if (await store.erasures.covers({ id: identity.id })) return undefined;
      if (await writeBack(services, identity, known)) continue;
      return undefined;
    }
    const { state, options } = stored;
    const agreed = known ? agreedState(state, known.state) : state;
    const lost = lostRequest(state, options.policy, Date.now());
    if (agreed !== state) {
      logger.warn({ ...about(state), from: state.status, to: agreed.status }, 'log mended');
      await changeDelivery(services, state, agreed, { attempt: known?.attempt });
    } else if (lost) {
      await changeDelivery(services, state, lost.next, { attempt: lost.attempt });
    } else {
      if (known?.attempt) await store.log.addMissingAttempt(state, known.attempt);
      // Whoever lost track of the delivery may also have left its line's calls unsent.
      await services.calls.resend(destinationOf(state));
      return stored;
    }
  }
}

async function writeBack(services: Services, identity: Identity, known?: Known): Promise<boolean> {
  const request = await findRequest(services.runs, identity.id);
  if (!request) return false;
  const plan = await planDelivery(services, identity, request);
  // The endpoint may have another policy by now.
  const options = plan.problem || !known?.policy ? plan.options : { ...plan.options, policy: known.policy };
  const state = known ? { ...known.state, sendingSince: null } : plan.state;
  services.logger.warn(about(state), 'delivery written back');
  await services.store.log.insert(state, options, Buffer.from(request.body), known?.attempt);
  return true;
}
