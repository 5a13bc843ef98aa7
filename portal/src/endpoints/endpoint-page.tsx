import type { VNode } from 'preact';
import { RETRY } from '../../../src/core/access';
import type { Editor, Endpoint } from '../../../src/core/endpoint';
import { readEndpoint } from '../api/endpoints';
import { FAILED_STATUSES } from '../deliveries/status';
import { JobProgress } from '../jobs/job-progress';
import { linkTo } from '../state/route';
import { useQuery } from '../state/use-query';
import { useMay } from '../state/viewer';
import { Badge } from '../ui/badge';
import { CopyButton } from '../ui/copy-button';
import { shortUrl } from '../ui/format';
import { Loaded } from '../ui/loaded';
import { Card, Facts, NotFound, PageHeader } from '../ui/page';
import { Time } from '../ui/time';
import { EndpointActions } from './endpoint-actions';
import { describeEventTypes, stateOf } from './health';
import { HealthCard } from './health-card';
import { LineCard } from './line-card';
import { MissedBanner } from './missed-banner';

const DEACTIVATIONS: Record<Editor, string> = {
  operator: 'The sender deactivated it',
  merchant: 'The merchant deactivated it',
  gone: 'It was deactivated because it answered 410 Gone',
  failing: 'It was deactivated because it had kept failing',
};

export function EndpointPage({ id }: { id: string }): VNode {
  const query = useQuery(['endpoint', id], (signal) => readEndpoint(id, signal));
  return (
    <Loaded query={query} missing={<NotFound what="endpoint" />}>
      {(endpoint) => <EndpointView endpoint={endpoint} />}
    </Loaded>
  );
}

function EndpointView({ endpoint }: { endpoint: Endpoint }): VNode {
  const { id, url, active, failingSince, policy, rateLimit, deactivation, oldSecretUntil, missedSince } = endpoint;
  const mayRetry = useMay(RETRY);
  const lead = (
    <>
      <Badge {...stateOf(endpoint)} />
      <code>{id}</code>
      <CopyButton text={id} what="id" />
    </>
  );
  const settings = {
    URL: url,
    Description: endpoint.description,
    'User and password': endpoint.hasBasicAuth && 'Stored',
    OAuth2: endpoint.hasOauth2 && 'Stored',
    'Private authority': endpoint.hasCa && 'Stored',
    'Client certificate': endpoint.hasClientCertificate && 'Stored',
    'Public key': endpoint.publicKey && <code>{endpoint.publicKey}</code>,
    Account: endpoint.account,
    'Event types': describeEventTypes(endpoint),
    Filter: endpoint.filter && <code>{JSON.stringify(endpoint.filter)}</code>,
    'Managed by': endpoint.locked ? 'The sender alone' : 'The merchant and the sender',
    'Retry policy':
      policy && typeof policy === 'object' ? <code>{JSON.stringify(policy)}</code> : (policy ?? 'Default'),
    'Most attempts': endpoint.maxAttempts,
    'Requests a second': rateLimit,
    'Requests at once': endpoint.maxConcurrency,
    Headers: endpoint.headerNames.join(', '),
    Metadata: Object.entries(endpoint.metadata)
      .map((pair) => pair.join(': '))
      .join('; '),
    Created: <Time at={endpoint.createdAt} />,
  };
  return (
    <>
      <PageHeader title={shortUrl(url)} lead={lead}>
        <EndpointActions endpoint={endpoint} />
      </PageHeader>
      <JobProgress />
      {active && missedSince && mayRetry && <MissedBanner id={id} since={missedSince} />}
      {!active && (
        <div class="banner quiet">
          <p>
            {deactivation && (
              <strong>
                {DEACTIVATIONS[deactivation.cause]}, at <Time at={deactivation.at} />.{' '}
              </strong>
            )}
            Nothing is sent here. Events are recorded, and can be recovered once it is active.
          </p>
        </div>
      )}
      {oldSecretUntil && (
        <div class="banner info">
          <p>
            Two secrets are signing. The old one stops at <Time at={oldSecretUntil} />.
          </p>
        </div>
      )}
      {active && failingSince && (
        <div class="banner bad">
          <p>
            Attempts have been failing since <Time at={failingSince} />. Its failures show why.
          </p>
        </div>
      )}
      <div class="columns">
        <HealthCard endpointId={id} />
        <div>
          <Card title="Deliveries">
            <div class="actions">
              <a class="button" href={linkTo('/', { endpointId: id })}>
                See all
              </a>
              <a class="button" href={linkTo('/', { endpointId: id, status: FAILED_STATUSES.join() })}>
                See failures
              </a>
            </div>
          </Card>
          <LineCard endpointId={id} />
          <Card title="Settings">
            <Facts facts={settings} />
          </Card>
        </div>
      </div>
    </>
  );
}
