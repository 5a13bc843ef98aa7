import type { Review, WatchedDestination } from '../src/core/alert-watch';
import { SECOND, toIso } from '../src/core/time';
import { raiseAlert } from '../src/sending/alerts';
import type { ActivityDeps } from './deps';

/** Failures younger than this may have neighbours that are not yet committed. */
const SETTLING_MS = SECOND;

/** Raises the alerts that a destination's recent failures call for. `mayReport` spaces out the gathered ones. */
export async function reviewDestination(
  deps: ActivityDeps,
  destination: WatchedDestination,
  mayReport: boolean,
): Promise<Review> {
  const { failures } = deps.store;
  const { key, ...subject } = destination;
  const recovered = await reviewHealth(deps, destination);
  const until = Date.now() - SETTLING_MS;
  const { count, byReason, sample } = await failures.unreported(key, until);
  if (count === 0 || !(mayReport || recovered)) return { reported: false, unfinished: count > 0 };

  const deliveryIds = sample.map(({ deliveryId }) => deliveryId);
  const alertKey = `${sample[0]?.deliveryId}:${sample[0]?.round}`;
  await raiseAlert(deps, 'delivery.permanently_failed', alertKey, { ...subject, count, byReason, deliveryIds });
  await failures.markReported(key, until);
  deps.logger.warn({ endpointId: subject.endpointId, count, byReason }, 'deliveries failed permanently');
  return { reported: true, unfinished: false };
}

/** Marks an endpoint as failing or as recovered, with one alert for each change. Returns true on recovery. */
async function reviewHealth(deps: ActivityDeps, { key, ...subject }: WatchedDestination): Promise<boolean> {
  const { store, alerts, logger } = deps;
  const { endpointId } = subject;
  const condition = endpointId === null ? undefined : await store.failures.condition(endpointId);
  if (endpointId === null || !condition) return false;
  const now = Date.now();
  const { count, lastAt } = await store.failures.recent(key, Math.max(now - alerts.windowMs, condition.recoveredAt));

  const { failingSince } = condition;
  if (failingSince === null) {
    if (count < alerts.failureThreshold) return false;
    const data = { ...subject, failures: count, windowMs: alerts.windowMs };
    await raiseAlert(deps, 'endpoint.failing', `${endpointId}:${condition.recoveredAt}`, data);
    await store.failures.setFailing(endpointId, true, now);
    logger.warn({ endpointId, failures: count }, 'endpoint failing');
    return false;
  }
  // One success among failures is no recovery: the last failure must be a while ago.
  const isQuiet = lastAt === null || now - lastAt > 2 * SETTLING_MS;
  if (!isQuiet || !(await store.stats.succeededAfter(endpointId, lastAt ?? failingSince))) return false;
  const data = { ...subject, failingSince: toIso(failingSince) };
  await raiseAlert(deps, 'endpoint.recovered', `${endpointId}:${failingSince}`, data);
  await store.failures.setFailing(endpointId, false, now);
  logger.info({ endpointId }, 'endpoint recovered');
  return true;
}
