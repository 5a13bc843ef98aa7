import type { VNode } from 'preact';
import { countRetryable, startBulkRetry } from '../api/deliveries';
import { FAILED_STATUSES } from '../deliveries/status';
import { linkToFiltered, navigate, type Params, useRoute } from '../state/route';
import { useQuery } from '../state/use-query';
import { Dialog, DialogButton } from '../ui/dialog';
import { formatCount } from '../ui/format';
import { Loaded } from '../ui/loaded';

/** Takes only the failed webhooks among what the list shows: each order needs a decision of its own. */
export function BulkRetryButton({ filter }: { filter: Params }): VNode | null {
  const statuses = FAILED_STATUSES.filter((status) => filter.status?.split(',').includes(status) ?? true);
  if (statuses.length === 0 || filter.kind === 'submission') return null;
  const dialog = <BulkRetryDialog filter={{ ...filter, kind: 'webhook', status: statuses.join() }} />;
  return <DialogButton dialog={dialog}>Retry all that match</DialogButton>;
}

function BulkRetryDialog({ filter }: { filter: Params }): VNode {
  const route = useRoute();
  const count = useQuery(
    'count',
    (signal) => countRetryable(filter, signal),
    () => null,
  );
  const matched = count.data?.matched ?? 0;

  async function action(): Promise<void> {
    navigate(linkToFiltered(route, { job: (await startBulkRetry(filter)).jobId }));
  }

  const submit = matched > 0 ? { label: `Retry ${formatCount(matched, 'webhook')}`, action } : undefined;
  return (
    <Dialog title="Retry all that match" submit={submit} dismiss="Close">
      <Loaded query={count}>
        {() => (
          <p role="status">
            {matched === 0
              ? 'No failed webhook matches these filters.'
              : `These filters match ${formatCount(matched, 'failed webhook')}. Each starts a new round, oldest first and at a steady pace. This goes on if you close the page.`}
          </p>
        )}
      </Loaded>
      <p class="note">Orders are never retried in bulk here.</p>
    </Dialog>
  );
}
