import type { Client } from '@temporalio/client';

/** Temporal Cloud bills a start, each activity, timer, signal and upsert, and a task's local activities as one. */
export async function costOf(temporal: Client, workflowId: string): Promise<{ events: number; actions: number }> {
  const events = (await temporal.workflow.getHandle(workflowId).fetchHistory()).events ?? [];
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
  return { events: events.length, actions: billed.length + localTasks.size };
}
