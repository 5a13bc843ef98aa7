import { callTemporal } from '../../src/client/temporal-call';
import { GRPC, grpcStatusOf } from '../../src/client/temporal-errors';
import { hasCode } from '../../src/core/errors';
import type { ActivityDeps } from '../deps';
import { forEachOf } from '../heartbeat';

const PAGE_SIZE = 100;

/**
 * Asks Temporal to delete the runs of one page of doomed workflows. It does so in its own time, so a workflow stays
 * doomed until a later pass finds no run. Returns the cursor of the next page.
 */
export async function deleteDoomedRuns({ store, runs }: ActivityDeps, cursor = ''): Promise<string | null> {
  const { temporal, taskQueue } = runs;
  const ids = await store.erasures.doomed(cursor, PAGE_SIZE);
  if (ids.length === 0) return null;
  // The listing has the earlier runs, and may yet lack the latest.
  const latest = await forEachOf(ids, (id) => runs.describe(id));
  const all = [...latest, ...(await runs.list(`WorkflowId IN ('${ids.join("', '")}')`))];
  const ours = new Map(all.flatMap((run) => (run?.taskQueue === taskQueue ? [[run.runId, run.workflowId]] : [])));
  await forEachOf([...ours], ([runId, workflowId]) => {
    const request = { namespace: temporal.options.namespace, workflowExecution: { workflowId, runId } };
    const remove = () =>
      temporal.workflowService
        .deleteWorkflowExecution(request)
        .catch((error) => grpcStatusOf(error) === GRPC.notFound || Promise.reject(error));
    return callTemporal(temporal, remove);
  });
  const left = new Set(ours.values());
  await store.erasures.noteGone(ids.filter((id) => !left.has(id)));
  return ids.length === PAGE_SIZE ? (ids.at(-1) ?? null) : null;
}

/** A run that is refused for an erasure has the content in its own input, and so has to go too. */
export async function doomIfErased({ store }: ActivityDeps, workflowId: string, error: unknown): Promise<void> {
  if (hasCode(error, 'erased')) await store.erasures.doom([workflowId]);
}
