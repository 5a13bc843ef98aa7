import type { VNode } from 'preact';
import { useContext } from 'preact/hooks';
import type { DeliveryRecord } from '../../../src/core/delivery';
import { readEndpoint } from '../api/endpoints';
import { isNotFound } from '../api/http';
import { endpointLink, linkTo } from '../state/route';
import { useQuery } from '../state/use-query';
import { ViewerContext } from '../state/viewer';
import { Badge } from '../ui/badge';
import { CopyButton } from '../ui/copy-button';
import { formatCount } from '../ui/format';
import { Card, Facts, PageHeader } from '../ui/page';
import { Time } from '../ui/time';
import { Verbatim } from '../ui/verbatim';
import { ActsCard } from './acts-card';
import { CancelButton, RetryButton } from './buttons';
import { useMayRetry } from './permissions';
import { hasFailed } from './status';
import { Timeline } from './timeline';
import { doubtOf, ENDPOINT_REASONS, REASONS, STATUS_BADGES, titleOf } from './wording';

interface Props {
  delivery: DeliveryRecord;
}

export function DeliveryView({ delivery }: Props): VNode {
  const { temporalRunsUrl } = useContext(ViewerContext);
  const { id, status, body } = delivery;
  const endpoint = useEndpointOf(delivery);
  const wentOut = delivery.attempts.some((attempt) => attempt.statusCode !== null || attempt.mayHaveArrived);
  const lead = (
    <>
      <span role="status">
        <Badge {...STATUS_BADGES[status]} />
      </span>
      <code>{id}</code>
      <CopyButton text={id} what="id" />
    </>
  );
  return (
    <>
      <PageHeader title={titleOf(delivery)} lead={lead}>
        {temporalRunsUrl && (
          <a
            class="button"
            href={`${temporalRunsUrl}/${encodeURIComponent(delivery.workflowId)}`}
            target="_blank"
            rel="noreferrer"
          >
            Open in Temporal
          </a>
        )}
        <CancelButton delivery={delivery} />
        {endpoint !== 'deleted' && (
          <RetryButton delivery={delivery} class={hasFailed(delivery) ? 'primary' : undefined} />
        )}
      </PageHeader>
      <Outcome delivery={delivery} endpoint={endpoint} />
      <div class="columns">
        <div>
          <Card title="Attempts">
            <Timeline delivery={delivery} />
          </Card>
          <Card title="Payload" aside={<CopyButton text={body} what="payload" />}>
            {body && <Verbatim text={body} />}
            <p class="note">
              {formatCount(new Blob([body]).size, 'byte')}, exactly as {wentOut ? 'sent' : 'it was given'}.
            </p>
          </Card>
        </div>
        <div>
          <Details delivery={delivery} />
          <ActsCard id={id} />
        </div>
      </div>
    </>
  );
}

type EndpointState = keyof typeof ENDPOINT_REASONS | undefined;

/** What has become of the endpoint of a delivery that has failed, since that decides what a retry would do. */
function useEndpointOf(delivery: DeliveryRecord): EndpointState {
  const id = hasFailed(delivery) ? delivery.endpointId : null;
  const { data, error } = useQuery(['endpoint', id], async (signal) => id && readEndpoint(id, signal));
  return isNotFound(error) ? 'deleted' : data ? (data.active ? 'active' : 'inactive') : undefined;
}

function Outcome({ delivery, endpoint }: Props & { endpoint: EndpointState }): VNode {
  const mayRetry = useMayRetry(delivery);
  const isUpToEndpoint = endpoint && (endpoint === 'deleted' || delivery.reason === 'endpoint_inactive');
  const reason = isUpToEndpoint ? ENDPOINT_REASONS[endpoint] : delivery.reason && REASONS[delivery.reason];
  const doubt = doubtOf(delivery);
  return (
    <>
      {reason && (
        <div class={`banner ${STATUS_BADGES[delivery.status].tone}`}>
          <p>
            <strong>{reason.what}</strong> {mayRetry && reason.next}
          </p>
        </div>
      )}
      {delivery.isCancelPending && (
        <div class="banner info">
          <p>
            <strong>A cancel waits for the attempt that is under way.</strong> If that succeeds, the success stands.
          </p>
        </div>
      )}
      {delivery.sendingSince && (
        <div class="banner info">
          <p>
            <strong>A request is under way.</strong> It may place the order, even after a cancel.
          </p>
        </div>
      )}
      {doubt && (
        <div class="banner warn">
          <p>
            <strong>It may have arrived.</strong> {doubt}
            {delivery.kind === 'submission' && ' Look for it at the receiver.'}
          </p>
        </div>
      )}
    </>
  );
}

function Details({ delivery }: Props): VNode {
  const { url, endpointId, account, reference, round, attemptCount, maxAttempts, expiresAt } = delivery;
  const facts = {
    'Order id': delivery.result?.orderId,
    Destination: url,
    Endpoint: endpointId && (
      <a href={endpointLink(endpointId)}>
        <code>{endpointId}</code>
      </a>
    ),
    Account: account && <a href={linkTo('/', { account })}>{account}</a>,
    Reference: reference && <a href={linkTo('/', { search: reference })}>{reference}</a>,
    'Ordering key': delivery.orderingKey,
    Attempts: `${attemptCount} of ${maxAttempts}${round > 1 ? ` in round ${round}` : ''}`,
    Batch: delivery.workflowId !== delivery.id && <code>{delivery.workflowId}</code>,
    Policy: delivery.policy,
    Created: <Time at={delivery.createdAt} />,
    Updated: <Time at={delivery.updatedAt} />,
    Expires: expiresAt && <Time at={expiresAt} />,
  };
  return (
    <Card title="Details">
      <Facts facts={facts} />
    </Card>
  );
}
