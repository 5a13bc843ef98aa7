import type { VNode } from 'preact';
import { useContext } from 'preact/hooks';
import { RETRY } from '../../../src/core/access';
import { countRetryable, startBulkRetry } from '../api/deliveries';
import { FAILED_STATUSES } from '../deliveries/status';
import { linkToFiltered, navigate, type Params, useRoute } from '../state/route';
import { useQuery } from '../state/use-query';
import { useMay, ViewerContext } from '../state/viewer';
import { Dialog, DialogButton } from '../ui/dialog';
import { formatCount, formatMoment } from '../ui/format';
import { Loaded } from '../ui/loaded';
import { Facts } from '../ui/page';

/** Takes only the failed webhooks among what the list shows: each order needs a decision of its own. */
export function BulkRetryButton({ filter }: { filter: Params }): VNode | null {
  const statuses = FAILED_STATUSES.filter((status) => filter.status?.split(',').includes(status) ?? true);
  if (!useMay(RETRY) || statuses.length === 0 || filter.kind === 'submission') return null;
  const dialog = <BulkRetryDialog filter={{ ...filter, kind: 'webhook', status: statuses.join() }} />;
  return <DialogButton dialog={dialog}>Retry all that match</DialogButton>;
}

function BulkRetryDialog({ filter }: { filter: Params }): VNode {
  const route = useRoute();
  const count = useQuery(['retryable', filter], (signal) => countRetryable(filter, signal), null);
  const { account } = useContext(ViewerContext);
  const scope = {
    Account: account ?? filter.account ?? (filter.endpointId ? undefined : 'Every account'),
    Endpoint: filter.endpointId ?? 'Every endpoint',
    'Event type': filter.eventType ?? 'Every type',
    Reference: filter.reference,
    From: filter.since && formatMoment(filter.since),
    Before: filter.until && formatMoment(filter.until),
  };
  const matched = count.data?.matched ?? 0;

  async function action(): Promise<void> {
    navigate(linkToFiltered(route, { job: (await startBulkRetry(filter)).jobId }));
  }

  const submit = matched > 0 ? { label: `Retry ${formatCount(matched, 'webhook')}`, action } : undefined;
  return (
    <Dialog title="Retry all that match" submit={submit} dismiss="Close">
      <Facts facts={scope} />
      <Loaded query={count}>
        {() => (
          <p role="status">
            {matched === 0
              ? 'No failed webhook matches these filters.'
              : `These filters match ${formatCount(matched, 'failed webhook')}. Each starts a new round, oldest first and at a steady pace. It goes on if you leave, and Jobs shows it.`}
          </p>
        )}
      </Loaded>
      <p class="note">Orders are never retried in bulk here.</p>
    </Dialog>
  );
}
