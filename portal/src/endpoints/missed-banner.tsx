import type { VNode } from 'preact';
import { recover } from '../api/endpoints';
import { notice } from '../state/notice';
import { linkToFiltered, navigate, useRoute } from '../state/route';
import { useQuery } from '../state/use-query';
import { ActionButton } from '../ui/action-button';
import { formatCount } from '../ui/format';
import { Time } from '../ui/time';

/** For an endpoint that is active again, until somebody recovers what it missed. */
export function MissedBanner({ id, since }: { id: string; since: string }): VNode | null {
  const route = useRoute();
  const matched = useQuery(['recoverable', id, since], (signal) => recover(id, true, signal), null).data?.matched;
  if (!matched) return null;

  async function action(): Promise<void> {
    const { jobId } = await recover(id, false);
    if (jobId) navigate(linkToFiltered(route, { job: jobId }));
    else notice.value = { text: 'Somebody else has recovered them already.', isError: true };
  }

  return (
    <div class="banner warn">
      <p>
        It has missed {formatCount(matched, 'webhook')} since <Time at={since} />.
      </p>
      <ActionButton class="primary" action={action}>
        Recover
      </ActionButton>
    </div>
  );
}
