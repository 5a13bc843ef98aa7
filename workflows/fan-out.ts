import { workflowInfo } from '@temporalio/workflow';
import type { EventRequest, Published } from '../src/core/request';
import { repeatLongUntilDone, repeatUntilDone } from './call-activity';

/** Most accounts have a few endpoints, which one local activity serves. */
const FIRST_PAGE = 20;
/** An account's limit of endpoints is five such pages, so the history stays short without a new run. */
const LATER_PAGES = 1000;

/** Starts one delivery for each endpoint that subscribes to an event. They are no children, and outlive this run. */
export async function eventFanOut(event: EventRequest): Promise<Published> {
  const { workflowId } = workflowInfo();
  let page = await repeatUntilDone('fanOut', 'start deliveries', event, workflowId, { limit: FIRST_PAGE });
  const deliveries = page.data;
  while (page.nextCursor !== null) {
    page = await repeatLongUntilDone('fanOut', 'start more deliveries', event, workflowId, {
      limit: LATER_PAGES,
      cursor: page.nextCursor,
    });
    deliveries.push(...page.data);
  }
  return { id: workflowId, deliveries };
}
