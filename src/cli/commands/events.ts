import type { EventRecord, EventSummary } from '../../core/event';
import type { StartedJob } from '../../core/job';
import type { Page } from '../../core/page';
import { type ApiFlags, connectApi, queryOf } from '../api-client';
import { timeFlag } from '../input';
import { fields, printPage, printResult, table } from '../output';
import { excerpt } from './describe-delivery';
import { endpointPath } from './endpoints';
import { followStarted } from './jobs';

type Flags = ApiFlags &
  Partial<Record<'account' | 'eventType' | 'reference' | 'since' | 'until' | 'limit' | 'cursor', string>>;

export async function list(flags: Flags): Promise<void> {
  const { account, eventType, reference, limit, cursor } = flags;
  const query = queryOf({
    account,
    eventType,
    reference,
    limit,
    cursor,
    since: timeFlag(flags.since),
    until: timeFlag(flags.until),
  });
  printPage(flags, await connectApi(flags)<Page<EventSummary>>('GET', `/v1/events${query}`), (events) =>
    events.length === 0
      ? ['No events match.']
      : table([
          ['ID', 'ACCOUNT', 'TYPE', 'REFERENCE', 'RECIPIENTS', 'PUBLISHED'],
          ...events.map((event) => [
            event.id,
            event.account,
            event.eventType,
            event.reference,
            event.recipientCount,
            event.createdAt,
          ]),
        ]),
  );
}

export async function show(id: string, flags: ApiFlags): Promise<void> {
  const event = await connectApi(flags)<EventRecord>('GET', `/v1/events/${encodeURIComponent(id)}`);
  const { account, eventType, reference, orderingKey, createdAt, body, deliveries } = event;
  const rows = deliveries.map((each) => [each.id, each.endpointId, each.status, each.isReplay ? 'replayed' : '']);
  printResult(flags, event, () => [
    ...fields({
      id,
      account,
      'event type': eventType,
      reference,
      'ordering key': orderingKey,
      published: createdAt,
      body: excerpt(body),
    }),
    '',
    ...(rows.length > 0 ? table([['DELIVERY', 'ENDPOINT', 'STATUS', ''], ...rows]) : ['No endpoint took it.']),
  ]);
}

export async function replay(endpointId: string, flags: Flags & { dryRun?: boolean }): Promise<void> {
  const request = { since: timeFlag(flags.since), until: timeFlag(flags.until), dryRun: flags.dryRun };
  await followStarted(
    await connectApi(flags)<StartedJob>('POST', `${endpointPath(endpointId)}/replay`, request),
    'sent',
    flags,
  );
}
