import { setTimeout } from 'node:timers/promises';
import { ScheduleAlreadyRunning } from '@temporalio/client';
import type { NativeConnection } from '@temporalio/worker';
import { callTemporal } from '../client/temporal-call';
import { messageOf } from '../core/errors';
import { SEARCH_ATTRIBUTES } from '../core/temporal-names';
import { MINUTE, SECOND } from '../core/time';
import type { Services } from '../sending/services';

/** `INDEXED_VALUE_TYPE_KEYWORD` in Temporal's API. */
const KEYWORD = 2;
/** Temporal's services notice a new attribute within 10 s. */
const PROPAGATION_MS = 15 * SECOND;

/** Registers our search attributes, and returns whether they can be used. Using an unknown one would block every run. */
export async function ensureSearchAttributes(
  { runs: { temporal }, logger }: Services,
  connection: NativeConnection,
): Promise<boolean> {
  const { namespace } = temporal.options;
  const names = Object.keys(SEARCH_ATTRIBUTES);
  // A query needs no operator's rights, which Temporal Cloud does not give a worker.
  const probe = (wanted: string[]) =>
    callTemporal(temporal, () => temporal.workflow.count(wanted.map((name) => `${name} = ''`).join(' AND '))).then(
      Boolean,
      () => false,
    );
  if (await probe(names)) return true;

  let problem = 'they did not appear in time';
  try {
    for (const name of names) {
      const add = () =>
        connection.operatorService.addSearchAttributes({ namespace, searchAttributes: { [name]: KEYWORD } });
      // Another worker may have been quicker.
      await callTemporal(temporal, add).catch(
        async (error) => (await probe([name])) || Promise.reject(error.cause ?? error),
      );
    }
    for (const deadline = Date.now() + PROPAGATION_MS; Date.now() < deadline; await setTimeout(250)) {
      if (await probe(names)) return true;
    }
  } catch (error) {
    problem = messageOf(error);
  }
  const flags = names.map((name) => `--name ${name} --type Keyword`).join(' ');
  logger.warn(
    { problem },
    `Running without search attributes. To filter by status in the Temporal UI, add them as Keywords in Temporal Cloud's console, or run \`temporal operator search-attribute create --namespace ${namespace} ${flags}\`, and restart.`,
  );
  return false;
}

/** Creates the Schedule that reconciles and prunes the log, unless it is there. */
export async function ensureMaintenanceSchedule({ runs: { temporal, taskQueue }, logger }: Services): Promise<void> {
  const scheduleId = `${taskQueue}-maintenance`;
  const create = () =>
    temporal.schedule.create({
      scheduleId,
      spec: { intervals: [{ every: 5 * MINUTE }] },
      action: { type: 'startWorkflow', workflowType: 'logMaintenance', workflowId: scheduleId, taskQueue },
      policies: { overlap: 'SKIP', catchupWindow: MINUTE },
    });
  try {
    await callTemporal(temporal, create);
  } catch (error) {
    if (error instanceof ScheduleAlreadyRunning) return;
    logger.error(
      { error: messageOf(error) },
      `The Schedule ${scheduleId} was not created, so the log is not pruned. Restart to try again.`,
    );
  }
}
