import type { VNode } from 'preact';
import { ADMIN } from '../../../src/core/access';
import { listJobs } from '../api/jobs';
import { usePage } from '../state/use-page';
import { useMay } from '../state/viewer';
import { DialogButton } from '../ui/dialog';
import { Empty, Loaded } from '../ui/loaded';
import { PageHeader } from '../ui/page';
import { Pager } from '../ui/table';
import { Age } from '../ui/time';
import { EraseDialog } from './erase-dialog';
import { JobBanner } from './job-progress';

export function JobsPage(): VNode {
  const query = usePage(listJobs, {});
  return (
    <>
      <PageHeader title="Jobs" lead="Newest first. They go on when you leave the page.">
        {useMay(ADMIN) && <DialogButton dialog={<EraseDialog />}>Erase data</DialogButton>}
      </PageHeader>
      <Loaded query={query}>
        {({ data, nextCursor }) => (
          <>
            {data.length === 0 && (
              <Empty title="No recent job">A bulk retry or a replay appears here once it has been started.</Empty>
            )}
            {data.map((job) => (
              <JobBanner key={job.id} job={job}>
                <span>
                  {job.account ?? 'All accounts'}, <Age at={job.createdAt} />
                </span>
              </JobBanner>
            ))}
            <Pager nextCursor={nextCursor} />
          </>
        )}
      </Loaded>
    </>
  );
}
