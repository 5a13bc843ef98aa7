# Temporal's dynamic configuration. The server needs this file, and reads it again every minute.

# Lets the worker that accepts a delivery begin it at once, without a trip through the task queue.
system.enableEagerWorkflowStart:
  - value: true

# The same for a retry or a submission, whose activity goes straight to the worker that scheduled it.
system.enableActivityEagerExecution:
  - value: true

# Accounts take turns in a task queue's backlog. The second keeps the tasks that were queued without that.
matching.enableFairness:
  - value: true
matching.enableMigration:
  - value: true

# By default no timer fires in under a second, which stretches short waits.
history.timerProcessorMaxTimeShift:
  - value: "50ms"

# By default the server looks for new tasks 20 times a second, which is most of an idle delivery's time.
history.transferProcessorMaxPollRPS:
  - value: 200
