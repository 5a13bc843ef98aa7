import { hasCode } from '../../src/core/errors';
import type { JobPace, ReplayFilter } from '../../src/core/job';
import type { Page, PageQuery } from '../../src/core/page';
import { deliverEvent, recipientOf } from '../../src/sending/publish';
import { missedEvents } from '../../src/sending/replay';
import type { ActivityDeps } from '../deps';
import { forEachPaced } from './paced';

/** Apart from the sending, so that a repeat of that counts the same events. */
export async function listForReplay(deps: ActivityDeps, filter: ReplayFilter, page: PageQuery): Promise<Page<string>> {
  const { data, nextCursor } = await missedEvents(deps, filter, page);
  return { data: data.map(({ id }) => id), nextCursor };
}

export async function replayEach(deps: ActivityDeps, ids: string[], endpointId: string, pace: JobPace): Promise<void> {
  const found = await deps.store.events.findAll(ids);
  const events = ids.flatMap((id) => found.get(id) ?? []);
  await forEachPaced(
    events,
    ({ id, request }) => (request.orderingKey ? ` ${request.orderingKey}` : id),
    pace,
    async (event) => {
      deps.supervisor.assertNotStopping();
      const recipient = recipientOf(event.id, endpointId);
      try {
        await deliverEvent(deps, event, recipient);
        await deps.store.events.addReplay(event.id, recipient);
      } catch (error) {
        if (!hasCode(error, 'erased')) throw error;
      }
    },
  );
}
