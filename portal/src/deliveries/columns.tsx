import { type DeliveryState, hasExpired, isSettled } from '../../../src/core/delivery';
import { deliveryLink } from '../state/route';
import { Badge } from '../ui/badge';
import { NONE, shortUrl } from '../ui/format';
import { type Column, Lines } from '../ui/table';
import { Age, Countdown } from '../ui/time';
import { RetryButton } from './buttons';
import { hasFailed } from './status';
import { STATUS_BADGES, titleOf, troubleOf, WAITS } from './wording';

export const COLUMNS = {
  event: {
    name: 'Event',
    kind: 'wide',
    cell: (delivery) => (
      <Lines note={delivery.reference ?? delivery.id}>
        <a href={deliveryLink(delivery.id)}>{titleOf(delivery)}</a>
      </Lines>
    ),
  },
  status: {
    name: 'Status',
    kind: 'wide',
    cell: (delivery) => (
      <Lines note={troubleOf(delivery)}>
        <Badge {...STATUS_BADGES[delivery.status]} />
      </Lines>
    ),
  },
  destination: {
    name: 'Destination',
    kind: 'wide',
    cell: ({ url, endpointId, account }) => (
      <Lines note={account}>
        <span title={url ?? undefined}>{url ? shortUrl(url) : endpointId}</span>
      </Lines>
    ),
  },
  attempts: {
    name: 'Attempts',
    cell: ({ attemptCount, maxAttempts, round }) => (
      <Lines note={round > 1 ? `round ${round}` : null}>{`${attemptCount} of ${maxAttempts}`}</Lines>
    ),
  },
  nextAttempt: {
    name: 'Next attempt',
    cell: (delivery) => {
      if (isSettled(delivery)) return <span class="note">{NONE}</span>;
      if (delivery.sendingSince) return 'under way';
      if (delivery.waitingFor)
        return <span title={WAITS[delivery.waitingFor].why}>{WAITS[delivery.waitingFor].brief}</span>;
      if (hasExpired(delivery, Date.parse(delivery.nextAttemptAt ?? ''))) return 'expires first';
      return delivery.nextAttemptAt ? <Countdown to={delivery.nextAttemptAt} /> : 'due now';
    },
  },
  created: { name: 'Created', cell: ({ createdAt }) => <Age at={createdAt} /> },
  retry: {
    name: 'Actions',
    kind: 'controls',
    cell: (delivery) => hasFailed(delivery) && <RetryButton delivery={delivery} class="small" />,
  },
} satisfies Record<string, Column<DeliveryState>>;
