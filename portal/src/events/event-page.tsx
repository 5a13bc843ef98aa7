import type { VNode } from 'preact';
import type { EventRecord } from '../../../src/core/event';
import { readEvent } from '../api/events';
import { STATUS_BADGES } from '../deliveries/wording';
import { deliveryLink, endpointLink, linkTo } from '../state/route';
import { useQuery } from '../state/use-query';
import { Badge } from '../ui/badge';
import { CopyButton } from '../ui/copy-button';
import { Empty, Loaded } from '../ui/loaded';
import { Card, Facts, NotFound, PageHeader } from '../ui/page';
import { type Column, Lines, Table } from '../ui/table';
import { Time } from '../ui/time';
import { Verbatim } from '../ui/verbatim';

const COLUMNS: Column<EventRecord['deliveries'][number]>[] = [
  {
    name: 'Delivery',
    kind: 'wide',
    cell: ({ id, isReplay }) => (
      <Lines note={isReplay ? 'Replayed' : null}>
        <a href={deliveryLink(id)}>{id}</a>
      </Lines>
    ),
  },
  {
    name: 'Endpoint',
    kind: 'wide',
    cell: ({ endpointId }) => (
      <Lines>
        <a href={endpointLink(endpointId)}>{endpointId}</a>
      </Lines>
    ),
  },
  { name: 'Status', cell: ({ status }) => (status ? <Badge {...STATUS_BADGES[status]} /> : 'Not in the log') },
];

export function EventPage({ id }: { id: string }): VNode {
  const query = useQuery(['event', id], (signal) => readEvent(id, signal));
  return (
    <Loaded query={query} missing={<NotFound what="event" />}>
      {(event) => <EventView {...event} />}
    </Loaded>
  );
}

function EventView({
  id,
  eventType,
  account,
  reference,
  orderingKey,
  createdAt,
  body,
  deliveries,
}: EventRecord): VNode {
  const facts = {
    Account: <a href={linkTo('/events', { account })}>{account}</a>,
    Reference: reference,
    'Ordering key': orderingKey,
    Published: <Time at={createdAt} />,
  };
  return (
    <>
      <PageHeader title={eventType} lead={<code>{id}</code>} />
      <div class="columns">
        <div>
          <Card title="Deliveries">
            {deliveries.length > 0 ? (
              <Table label="Deliveries" rows={deliveries} columns={COLUMNS} />
            ) : (
              <Empty title="No endpoint took it">
                An endpoint that subscribes to it can still get it, by a replay from its page.
              </Empty>
            )}
          </Card>
          <Card title="Payload" aside={<CopyButton text={body} what="payload" />}>
            <Verbatim text={body} />
          </Card>
        </div>
        <Card title="Details">
          <Facts facts={facts} />
        </Card>
      </div>
    </>
  );
}
