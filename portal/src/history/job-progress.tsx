import type { VNode } from 'preact';
import type { Job } from '../../../src/core/filter';
import { SECOND } from '../../../src/core/time';
import { readJob, stopJob } from '../api/deliveries';
import { linkToFiltered, useRoute } from '../state/route';
import { useQuery } from '../state/use-query';
import { ActionButton } from '../ui/action-button';
import { formatCount } from '../ui/format';
import { Loaded } from '../ui/loaded';

const WORDS: Record<Job['type'], Record<Job['status'] | 'noun' | 'done', string>> = {
  bulkRetry: {
    running: 'Retrying…',
    completed: 'Bulk retry finished.',
    stopped: 'Bulk retry stopped.',
    noun: 'webhook',
    done: 'started a new round',
  },
  eventReplay: {
    running: 'Replaying…',
    completed: 'Replay finished.',
    stopped: 'Replay stopped.',
    noun: 'event',
    done: 'got a delivery',
  },
};

/** A stopped job still finishes the page that it is on, so its count may grow once more. */
const REFRESH_MS: Record<Job['status'], number | null> = { running: SECOND, stopped: 5 * SECOND, completed: null };

export function JobProgress({ id }: { id: string }): VNode {
  const route = useRoute();
  const query = useQuery(
    id,
    (signal) => readJob(id, signal),
    ({ status }) => REFRESH_MS[status],
  );
  return (
    <Loaded query={query} missing={<p class="banner quiet">That job is no longer known.</p>}>
      {(job) => (
        <div class="banner info">
          <p role="status">
            <strong>{WORDS[job.type][job.status]}</strong> {job.retried.toLocaleString()} of{' '}
            {formatCount(job.matched, WORDS[job.type].noun)} {WORDS[job.type].done}.
            {job.status === 'completed' && job.retried < job.matched && ' The rest no longer needed one.'}
          </p>
          {job.status === 'running' ? (
            <>
              <progress aria-label="Retried" value={job.retried} max={job.matched} />
              <ActionButton class="small" action={() => stopJob(job)}>
                Stop
              </ActionButton>
            </>
          ) : (
            <a class="button small" href={linkToFiltered(route, { job: undefined })}>
              Dismiss
            </a>
          )}
        </div>
      )}
    </Loaded>
  );
}
