import { continueAsNew, workflowInfo } from '@temporalio/workflow';
import type { ChoreName } from '../activities/upkeep/maintenance';
import type { DeliveryFilter } from '../src/core/filter';
import { repeatLongUntilDone } from './call-activity';

const CHORES: ChoreName[] = ['terminated', 'overdue', 'deactivations', 'prune'];

/** Tells each waiting delivery of an endpoint or an account to look at it again. */
export async function recheckDeliveries({
  filter,
  cursor,
}: {
  filter: DeliveryFilter;
  cursor?: string;
}): Promise<void> {
  await eachPage(
    cursor,
    (page) => repeatLongUntilDone('signalRecheck', 'signal a page', filter, page),
    (page) => continueAsNew<typeof recheckDeliveries>({ filter, cursor: page }),
  );
}

/** Reconciles the log with Temporal, and prunes it. A Temporal Schedule starts this. */
export async function logMaintenance({
  chores = CHORES,
  cursor,
}: {
  chores?: ChoreName[];
  cursor?: string;
} = {}): Promise<void> {
  for (const [index, chore] of chores.entries()) {
    await eachPage(
      index === 0 ? cursor : undefined,
      (page) => repeatLongUntilDone('doChore', chore, chore, page),
      (page) => continueAsNew<typeof logMaintenance>({ chores: chores.slice(index), cursor: page }),
    );
  }
}

async function eachPage(
  first: string | undefined,
  doPage: (cursor: string | undefined) => Promise<string | null>,
  continueFrom: (cursor: string) => Promise<never>,
): Promise<void> {
  for (let cursor = await doPage(first); cursor !== null; cursor = await doPage(cursor)) {
    if (workflowInfo().continueAsNewSuggested) await continueFrom(cursor);
  }
}
