import { proxyActivities } from '@temporalio/workflow';
import type * as job from './job';

const { post, log } = proxyActivities<typeof job>({ startToCloseTimeout: '30s' });

/** What Temporal's tutorials would have: one workflow with one ordinary activity. */
export async function textbook(webhook: job.Webhook): Promise<void> {
  await post(webhook);
}

export async function loggingTextbook(webhook: job.Webhook): Promise<void> {
  await log(webhook, await post(webhook));
}

/** Nothing on Temporal can be faster than this. */
export async function empty(_webhook: job.Webhook): Promise<void> {}
