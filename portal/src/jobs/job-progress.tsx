import type { ComponentChildren, VNode } from 'preact';
import { REPLAY, RETRY } from '../../../src/core/access';
import type { Job, JobReport } from '../../../src/core/job';
import { SECOND } from '../../../src/core/time';
import { readJob, stopJob } from '../api/jobs';
import { linkToFiltered, useRoute } from '../state/route';
import { useQuery } from '../state/use-query';
import { useMay } from '../state/viewer';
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
  erasure: {
    running: 'Erasing…',
    completed: 'Erasure finished.',
    stopped: 'Erasure interrupted; it resumes within minutes.',
    noun: 'record',
    done: 'went from the delivery log',
  },
};

/** A stopped job still finishes the page that it is on, so its count may grow once more. */
function refreshMs({ status, waiting }: JobReport): number | false {
  return status === 'running' ? SECOND : (status === 'stopped' || waiting > 0) && 3 * SECOND;
}

/** The job that the address names, which is the one that was just started from this page. */
export function JobProgress(): VNode | null {
  const { job } = useRoute().params;
  return job ? <Followed id={job} /> : null;
}

function Followed({ id }: { id: string }): VNode {
  const route = useRoute();
  const query = useQuery(['job', id], (signal) => readJob(id, signal), refreshMs);
  return (
    <Loaded query={query} missing={<p class="banner quiet">That job is no longer known.</p>}>
      {(job) => (
        <JobBanner job={job}>
          {job.status !== 'running' && (
            <a class="button small" href={linkToFiltered(route, { job: undefined })}>
              Dismiss
            </a>
          )}
        </JobBanner>
      )}
    </Loaded>
  );
}

export function JobBanner({ job, children }: { job: JobReport; children?: ComponentChildren }): VNode {
  const { type, status, matched, retried, blocked, waiting } = job;
  const words = WORDS[type];
  const mayStop = useMay(type === 'bulkRetry' ? RETRY : REPLAY) && type !== 'erasure';
  const others = status === 'completed' && type !== 'erasure' ? matched - retried - blocked : 0;
  return (
    <div class={`banner ${status === 'running' ? 'info' : blocked > 0 ? 'warn' : 'quiet'}`}>
      <p role="status">
        <strong>{words[status]}</strong> {retried.toLocaleString()} of{' '}
        {formatCount(Math.max(matched, retried), words.noun)} {words.done}.
        {waiting > 0 && ` ${waiting.toLocaleString()} of them have yet to go out, and still will.`}
        {blocked > 0 &&
          ` ${blocked.toLocaleString()} could not be sent, since the endpoint is inactive or deleted, or the account takes no webhooks.`}
        {others > 0 &&
          ` ${others.toLocaleString()} had been delivered, cancelled or sent by someone else before their turn.`}
      </p>
      {status === 'running' && <progress aria-label="Progress" value={retried} max={matched} />}
      {status === 'running' && mayStop && (
        <ActionButton class="small" action={() => stopJob(job)}>
          Stop
        </ActionButton>
      )}
      {children}
    </div>
  );
}
