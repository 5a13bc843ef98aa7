import type { Review, WatchedDestination } from '../../src/core/alert-watch';
import { SECOND } from '../../src/core/time';
import { raiseAlert } from '../../src/sending/alerts';
import type { ActivityDeps } from '../deps';

/** Failures younger than this may have neighbours that are not yet committed. */
const SETTLING_MS = SECOND;

/** Gathers a destination's recent permanent failures into one alert. `mayReport` spaces those out. */
export async function reviewDestination(
  deps: ActivityDeps,
  destination: WatchedDestination,
  mayReport: boolean,
): Promise<Review> {
  const { failures } = deps.store;
  const { key, ...subject } = destination;
  const until = Date.now() - SETTLING_MS;
  const { count, byReason, sample } = await failures.unreported(key, until);
  if (count === 0 || !mayReport) return { reported: false, unfinished: count > 0 };

  const deliveryIds = sample.map(({ deliveryId }) => deliveryId);
  const alertKey = `${sample[0]?.deliveryId}:${sample[0]?.round}`;
  await raiseAlert(deps, 'delivery.permanently_failed', alertKey, { ...subject, count, byReason, deliveryIds });
  await failures.markReported(key, until);
  deps.logger.warn({ endpointId: subject.endpointId, count, byReason }, 'deliveries failed permanently');
  return { reported: true, unfinished: false };
}
