import type { VNode } from 'preact';
import type { DeliveryState } from '../../../src/core/delivery';
import { listDeliveries } from '../api/deliveries';
import { CancelButton, RetryButton } from '../deliveries/buttons';
import { COLUMNS } from '../deliveries/columns';
import { FAILED_STATUSES } from '../deliveries/status';
import { deliveryLink, linkTo } from '../state/route';
import { usePage } from '../state/use-page';
import { useIsOperator } from '../state/viewer';
import { Badge } from '../ui/badge';
import { Empty } from '../ui/loaded';
import { PageHeader } from '../ui/page';
import { type Column, Lines, PagedTable } from '../ui/table';

const ORDER_COLUMNS: Column<DeliveryState>[] = [
  {
    name: 'Order',
    kind: 'wide',
    cell: ({ id, reference }) => (
      <Lines note={reference && id}>
        <a href={deliveryLink(id)}>{reference ?? id}</a>
      </Lines>
    ),
  },
  COLUMNS.status,
  { name: 'Was it placed?', cell: wasItPlaced },
  COLUMNS.destination,
  COLUMNS.attempts,
  COLUMNS.created,
  {
    ...COLUMNS.retry,
    cell: (order) => (
      <>
        <CancelButton delivery={order} class="small" />
        <RetryButton delivery={order} class="small" />
      </>
    ),
  },
];

function wasItPlaced({ mayHaveArrived, sendingSince }: DeliveryState): VNode {
  if (mayHaveArrived) {
    return (
      <Lines note={sendingSince && 'Request under way'}>
        <Badge tone="warn" label="May have arrived" />
      </Lines>
    );
  }
  return sendingSince ? <Badge tone="info" label="Request under way" /> : <span class="note">No sign of it</span>;
}

export function OrdersPage(): VNode {
  const query = usePage(listDeliveries, { kind: 'submission', status: FAILED_STATUSES.join() });
  const lead = useIsOperator()
    ? 'Retry or cancel each failed order. If one may have arrived, look for it at the receiver first.'
    : 'These orders failed. The sender decides whether to retry or cancel each.';
  const empty = (
    <Empty title="No order needs a decision">
      An order appears here when it fails. <a href={linkTo('/', { kind: 'submission' })}>See all orders</a>.
    </Empty>
  );
  return (
    <>
      <PageHeader title="Orders that need a decision" lead={lead} />
      <PagedTable label="Failed orders" query={query} columns={ORDER_COLUMNS} empty={empty} />
    </>
  );
}
