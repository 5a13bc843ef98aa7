import type { VNode } from 'preact';
import { searchDeliveries } from '../api/deliveries';
import { COLUMNS } from '../deliveries/columns';
import { JobProgress } from '../jobs/job-progress';
import { linkTo, useRoute } from '../state/route';
import { usePage } from '../state/use-page';
import { useIsOperator } from '../state/viewer';
import { Empty } from '../ui/loaded';
import { PageHeader } from '../ui/page';
import { PagedTable } from '../ui/table';
import { BulkRetryButton } from './bulk-retry';
import { HistoryFilters } from './history-filters';

export function HistoryPage(): VNode {
  const { search, status, kind, account, endpointId, eventType, since, until } = useRoute().params;
  const filter = { reference: search, status, kind, account, endpointId, eventType, since, until };
  const query = usePage(searchDeliveries, filter);
  const isFoundById = query.data?.data.some(({ id }) => id === search);
  return (
    <>
      <PageHeader title="Delivery history" lead="Every webhook and order, newest first. The list refreshes by itself.">
        {!isFoundById && <BulkRetryButton filter={filter} />}
      </PageHeader>
      <JobProgress />
      <HistoryFilters />
      <PagedTable
        label="Deliveries"
        query={query}
        columns={Object.values(COLUMNS)}
        empty={Object.values(filter).some(Boolean) ? <NoMatch /> : <NothingSent />}
      />
    </>
  );
}

function NoMatch(): VNode {
  return (
    <Empty title="No delivery matches">
      A search takes a whole id or reference. Change the filters, or <a href={linkTo('/')}>show all deliveries</a>.
    </Empty>
  );
}

function NothingSent(): VNode {
  return (
    <Empty title="Nothing has been sent yet">
      Deliveries appear here as they are sent.
      {useIsOperator() && (
        <>
          {' '}
          To see one now, run <code>postrider send</code>.
        </>
      )}
    </Empty>
  );
}
