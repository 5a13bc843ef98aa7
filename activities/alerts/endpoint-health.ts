import { EndpointOperations } from '../../src/admin/endpoints';
import { OPERATOR_ACCOUNT } from '../../src/core/delivery';
import { toIso } from '../../src/core/time';
import { raiseAlert } from '../../src/sending/alerts';
import type { Ailing } from '../../src/store/health';
import type { ActivityDeps } from '../deps';
import { watchedDestinationOf } from './announce';
import { reviewDestination } from './destination-alerts';

/**
 * Acts on what attempts have shown of endpoints. Every worker runs this every few seconds, which costs no Temporal
 * action. An alert is raised before it is noted, under a key that makes a repeat harmless.
 */
export async function reviewHealth(deps: ActivityDeps): Promise<void> {
  const { store, logger } = deps;
  const before = Date.now() - deps.failingAfterMs;
  const tell = async (
    type: 'endpoint.failing' | 'endpoint.recovered',
    { id, account, url }: Ailing,
    since: number | null,
  ) => {
    if (account === OPERATOR_ACCOUNT) return;
    await raiseAlert(deps, type, `${id}:${since}`, { endpointId: id, account, url, failingSince: toIso(since ?? 0) });
  };

  for (const endpoint of await store.health.due('recovered', before)) {
    const { id: endpointId, account, url, failingSince } = endpoint;
    await tell('endpoint.recovered', endpoint, failingSince);
    await reviewDestination(deps, watchedDestinationOf(deps, { endpointId, account, url }), true);
    await store.health.noteFailing(endpoint, null);
    logger.info({ endpointId }, 'endpoint recovered');
  }
  for (const endpoint of await store.health.due('failing', before)) {
    await tell('endpoint.failing', endpoint, endpoint.failuresSince);
    await store.health.noteFailing(endpoint, endpoint.failuresSince);
    logger.warn({ endpointId: endpoint.id }, 'endpoint failing');
  }
  for (const { id, account } of await store.health.due('lapsed', before)) {
    // Nobody would be told that the alerts themselves have been switched off.
    if (account !== OPERATOR_ACCOUNT) await new EndpointOperations(deps, 'failing').update(id, { active: false });
    await store.health.noteDeactivated(id);
  }
}
