import type { VNode } from 'preact';
import { useMemo, useState } from 'preact/hooks';
import { DAY, HOUR, toIso } from '../../../src/core/time';
import { replay } from '../api/endpoints';
import { linkToFiltered, navigate, useRoute } from '../state/route';
import { useQuery } from '../state/use-query';
import { Dialog } from '../ui/dialog';
import { Select } from '../ui/field';
import { formatCount } from '../ui/format';
import { Loaded } from '../ui/loaded';

const PERIODS: [string, string][] = [
  [String(DAY), 'The last 24 hours'],
  [String(HOUR), 'The last hour'],
  [String(7 * DAY), 'The last 7 days'],
  [String(30 * DAY), 'The last 30 days'],
];

export function ReplayDialog({ endpointId }: { endpointId: string }): VNode {
  const route = useRoute();
  const [periodMs, setPeriodMs] = useState(DAY);
  const since = useMemo(() => toIso(Date.now() - periodMs), [periodMs]);
  const count = useQuery(
    ['missed', endpointId, since],
    (signal) => replay(endpointId, { since, dryRun: true }, signal),
    null,
  );
  const matched = count.data?.matched ?? 0;

  async function action(): Promise<void> {
    navigate(linkToFiltered(route, { job: (await replay(endpointId, { since })).jobId }));
  }

  const submit = matched > 0 ? { label: `Send ${formatCount(matched, 'event')}`, action } : undefined;
  return (
    <Dialog title="Replay missed events" submit={submit} dismiss="Close">
      <p>This sends the events that the endpoint subscribes to now and has never been sent, oldest first.</p>
      <Select label="Published in" name="period" options={PERIODS} onChange={(value) => setPeriodMs(Number(value))} />
      <Loaded query={count}>
        {() => <p role="status">It missed {formatCount(matched, 'event')} in that time.</p>}
      </Loaded>
      <p class="note">A delivery that failed is not missed. Retry those from its failures.</p>
    </Dialog>
  );
}
