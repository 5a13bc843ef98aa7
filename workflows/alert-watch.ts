import { condition, continueAsNew, defineSignal, setHandler, sleep, workflowInfo } from '@temporalio/workflow';
import { GATHER_MS, type WatchedDestination } from '../src/core/alert-watch';
import { SIGNALS } from '../src/core/temporal-names';
import { HOUR, MINUTE } from '../src/core/time';
import { repeatUntilDone } from './call-activity';

/** Reports come ever further apart while failures go on, so a day's outage makes a handful. */
const FIRST_GAP_MS = MINUTE;
const GAP_GROWTH = 10;
const MAX_GAP_MS = 6 * HOUR;
const QUIET_MS = HOUR;

interface Watch {
  destination: WatchedDestination;
  gapMs?: number;
  nextReportAt?: number;
}

/** Turns one destination's permanent failures into few alerts. It ends after a quiet hour. */
export async function alertWatch({ destination, gapMs = FIRST_GAP_MS, nextReportAt = 0 }: Watch): Promise<void> {
  let woken = false;
  setHandler(defineSignal(SIGNALS.wake), () => {
    woken = true;
  });
  for (;;) {
    woken = false;
    await sleep(GATHER_MS, { summary: 'gather failures' });
    const review = await repeatUntilDone('reviewDestination', 'review', destination, Date.now() >= nextReportAt);
    if (review.reported) {
      nextReportAt = Date.now() + gapMs;
      gapMs = Math.min(gapMs * GAP_GROWTH, MAX_GAP_MS);
    }
    const waitMs = review.unfinished ? Math.max(1, nextReportAt - Date.now()) : QUIET_MS;
    if (!woken) await condition(() => woken, waitMs, { summary: 'wait for more failures' });
    if (!woken && !review.unfinished) return;
    if (workflowInfo().continueAsNewSuggested)
      await continueAsNew<typeof alertWatch>({ destination, gapMs, nextReportAt });
  }
}
