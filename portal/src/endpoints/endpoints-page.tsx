import type { VNode } from 'preact';
import { MANAGE } from '../../../src/core/access';
import { type ListedEndpoint, listEndpoints } from '../api/endpoints';
import { endpointLink, linkTo, useRoute } from '../state/route';
import { usePage } from '../state/use-page';
import { useMay } from '../state/viewer';
import { Badge } from '../ui/badge';
import { DialogButton } from '../ui/dialog';
import { textOf } from '../ui/field';
import { FilterForm, Tabs } from '../ui/filters';
import { formatCount, withoutScheme } from '../ui/format';
import { Empty } from '../ui/loaded';
import { PageHeader } from '../ui/page';
import { type Column, Lines, PagedTable } from '../ui/table';
import { AddEndpointDialog } from './endpoint-form';
import { attemptsOf, describeEventTypes, formatLatency, formatSuccessRate, stateOf } from './health';

const COLUMNS: Column<ListedEndpoint>[] = [
  {
    name: 'Endpoint',
    kind: 'wide',
    cell: ({ id, url, account, description }) => (
      <Lines note={[account, description].filter(Boolean).join(' · ')}>
        <a href={endpointLink(id)} title={url}>
          {withoutScheme(url)}
        </a>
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

const STATES: [string, string][] = [
  ['', 'All'],
  ['healthy', 'Healthy'],
  ['failing', 'Failing'],
  ['inactive', 'Inactive'],
];

export function EndpointsPage(): VNode {
  const { account, state, search } = useRoute().params;
  const mayManage = useMay(MANAGE);
  const query = usePage(listEndpoints, { account, state, search });
  const empty =
    account || state || search ? (
      <Empty title="No endpoint matches">
        Change the search or the state, or <a href={linkTo('/endpoints')}>show all endpoints</a>.
      </Empty>
    ) : (
      <Empty title="No endpoints yet">
        {mayManage
          ? 'Add one, and it receives the events of its account.'
          : 'This key or link cannot add one. Ask whoever gave it to you.'}
      </Empty>
    );
  return (
    <>
      <PageHeader
        title="Endpoints"
        lead={account ? `Those of the account ${account}.` : 'Where events are sent, and how each receiver is doing.'}
      >
        {mayManage && (
          <DialogButton class="primary" dialog={<AddEndpointDialog />}>
            Add endpoint
          </DialogButton>
        )}
      </PageHeader>
      <FilterForm read={(form) => ({ search: textOf(form, 'search') })}>
        <input
          type="search"
          name="search"
          aria-label="Search by URL, description or account"
          placeholder="URL, description or account"
          defaultValue={search ?? ''}
        />
        <button type="submit">Search</button>
      </FilterForm>
      <Tabs label="State" param="state" options={STATES} />
      <PagedTable label="Endpoints" query={query} columns={COLUMNS} empty={empty} />
    </>
  );
}
