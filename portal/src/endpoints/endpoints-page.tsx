import type { VNode } from 'preact';
import { type ListedEndpoint, listEndpoints } from '../api/endpoints';
import { endpointLink, linkTo, useRoute } from '../state/route';
import { usePage } from '../state/use-page';
import { useIsOperator } from '../state/viewer';
import { Badge } from '../ui/badge';
import { DialogButton } from '../ui/dialog';
import { textOf } from '../ui/field';
import { FilterForm } from '../ui/filters';
import { formatCount, shortUrl } from '../ui/format';
import { Empty } from '../ui/loaded';
import { PageHeader } from '../ui/page';
import { type Column, Lines, PagedTable } from '../ui/table';
import { AddEndpointDialog } from './endpoint-form';
import { attemptsOf, describeEventTypes, formatLatency, formatSuccessRate, stateOf } from './health';

const COLUMNS: Column<ListedEndpoint>[] = [
  {
    name: 'Endpoint',
    kind: 'wide',
    cell: ({ id, url, account }) => (
      <Lines note={account}>
        <a href={endpointLink(id)}>{shortUrl(url)}</a>
      </Lines>
    ),
  },
  { name: 'State', cell: (endpoint) => <Badge {...stateOf(endpoint)} /> },
  {
    name: 'Event types',
    kind: 'wide',
    cell: (endpoint) => <Lines>{describeEventTypes(endpoint)}</Lines>,
  },
  {
    name: 'Success, 24 h',
    cell: ({ health }) => (
      <Lines note={formatCount(attemptsOf(health), 'attempt')}>
        {attemptsOf(health) > 0 && (
          <svg class="share" viewBox="0 0 1 1" preserveAspectRatio="none" aria-hidden="true">
            <rect class="bad" width={1} height={1} />
            <rect class="good" width={health.successes / attemptsOf(health)} height={1} />
          </svg>
        )}
        {formatSuccessRate(health)}
      </Lines>
    ),
  },
  { name: 'Mean latency', cell: ({ health }) => formatLatency(health) },
];

export function EndpointsPage(): VNode {
  const { account } = useRoute().params;
  const isOperator = useIsOperator();
  const query = usePage(listEndpoints, { account });
  const empty = account ? (
    <Empty title="This account has no endpoints">
      Check its name, or <a href={linkTo('/endpoints')}>show all endpoints</a>.
    </Empty>
  ) : (
    <Empty title="No endpoints yet">
      {isOperator ? 'Add one, and it receives the events of its account.' : 'Ask the sender to add your URL.'}
    </Empty>
  );
  return (
    <>
      <PageHeader title="Endpoints" lead="Where events are sent, and how each receiver is doing.">
        {isOperator && (
          <DialogButton class="primary" dialog={<AddEndpointDialog />}>
            Add endpoint
          </DialogButton>
        )}
      </PageHeader>
      {isOperator && (
        <FilterForm read={(form) => ({ account: textOf(form, 'account') })}>
          <input
            type="search"
            name="account"
            aria-label="Search by account"
            placeholder="Search by account"
            defaultValue={account ?? ''}
          />
          <button type="submit">Search</button>
        </FilterForm>
      )}
      <PagedTable label="Endpoints" query={query} columns={COLUMNS} empty={empty} />
    </>
  );
}
