import type { VNode } from 'preact';
import { listDeliveryAudit } from '../api/security';
import { ACTION_LABELS, describeActor } from '../security/wording';
import { useQuery } from '../state/use-query';
import { Card } from '../ui/page';
import { Time } from '../ui/time';

/** Who retried or cancelled a delivery, if anybody has. */
export function ActsCard({ id }: { id: string }): VNode | null {
  const { data: page } = useQuery(['acts', id], (signal) => listDeliveryAudit(id, signal));
  if (!page?.data.length) return null;
  return (
    <Card title={page.nextCursor ? 'The latest retries and cancels' : 'Retries and cancels'}>
      {page.data.map(({ id: key, at, actor, action }) => (
        <p key={key}>
          {ACTION_LABELS[action]} by {describeActor(actor)}, <Time at={at} />
        </p>
      ))}
    </Card>
  );
}
