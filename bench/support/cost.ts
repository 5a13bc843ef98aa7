import type { Client } from '@temporalio/client';

/** Temporal Cloud bills a start, each attempt of an activity, each timer, signal and upsert, and a task's local activities as one. */
export async function costOf(
  temporal: Client,
  workflowId: string,
  runId?: string,
): Promise<{ events: number; actions: number }> {
  const events = (await temporal.workflow.getHandle(workflowId, runId).fetchHistory()).events ?? [];
  const billed = events.filter(
    (event) =>
      event.workflowExecutionStartedEventAttributes ??
      event.activityTaskScheduledEventAttributes ??
      event.timerStartedEventAttributes ??
      event.workflowExecutionSignaledEventAttributes ??
      event.signalExternalWorkflowExecutionInitiatedEventAttributes ??
      event.workflowPropertiesModifiedEventAttributes ??
      event.upsertWorkflowSearchAttributesEventAttributes,
  );
  const localTasks = new Set(
    events.flatMap((event) => event.markerRecordedEventAttributes?.workflowTaskCompletedEventId?.toString() ?? []),
  );
  const retries = events.reduce((sum, event) => sum + (event.activityTaskStartedEventAttributes?.attempt ?? 1) - 1, 0);
  return { events: events.length, actions: billed.length + localTasks.size + retries };
}
