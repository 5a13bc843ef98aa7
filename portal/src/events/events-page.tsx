import type { VNode } from 'preact';
import type { EventSummary } from '../../../src/core/event';
import { listEvents } from '../api/events';
import { eventLink, linkTo, useRoute } from '../state/route';
import { usePage } from '../state/use-page';
import { useIsOperator } from '../state/viewer';
import { Badge } from '../ui/badge';
import { textOf } from '../ui/field';
import { FilterForm } from '../ui/filters';
import { formatCount } from '../ui/format';
import { Empty } from '../ui/loaded';
import { PageHeader } from '../ui/page';
import { type Column, Lines, PagedTable } from '../ui/table';
import { Age } from '../ui/time';

const FILTERS = { account: 'Account', eventType: 'Event type', reference: 'Reference' };

const COLUMNS: Column<EventSummary>[] = [
  {
    name: 'Event',
    kind: 'wide',
    cell: ({ id, eventType, reference }) => (
      <Lines note={reference ?? id}>
        <a href={eventLink(id)}>{eventType}</a>
      </Lines>
    ),
  },
  { name: 'Account', kind: 'wide', cell: ({ account }) => <Lines>{account}</Lines> },
  {
    name: 'Published to',
    cell: ({ recipientCount }) =>
      recipientCount > 0 ? formatCount(recipientCount, 'endpoint') : <Badge tone="warn" label="No endpoint" />,
  },
  { name: 'Published', cell: ({ createdAt }) => <Age at={createdAt} /> },
];

export function EventsPage(): VNode {
  const { params } = useRoute();
  const isOperator = useIsOperator();
  const valuesBy = (read: (name: string) => string | undefined) =>
    Object.fromEntries(Object.keys(FILTERS).map((name) => [name, read(name)]));
  const filter = valuesBy((name) => params[name]);
  const query = usePage(listEvents, filter);
  const empty = Object.values(filter).some(Boolean) ? (
    <Empty title="No event matches">
      Each filter takes a whole value. Change them, or <a href={linkTo('/events')}>show all events</a>.
    </Empty>
  ) : (
    <Empty title="No event has been published">Events appear here, whether or not an endpoint takes them.</Empty>
  );
  return (
    <>
      <PageHeader title="Events" lead="Everything that was published, newest first." />
      <FilterForm read={(form) => valuesBy((name) => textOf(form, name))}>
        {Object.entries(FILTERS)
          .filter(([name]) => isOperator || name !== 'account')
          .map(([name, label]) => (
            <input
              key={name}
              type="search"
              name={name}
              aria-label={label}
              placeholder={label}
              defaultValue={params[name] ?? ''}
            />
          ))}
        <button type="submit">Search</button>
      </FilterForm>
      <PagedTable label="Events" query={query} columns={COLUMNS} empty={empty} />
    </>
  );
}
