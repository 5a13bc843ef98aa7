import { setTimeout } from 'node:timers/promises';
import { inputOf } from '../../src/client/past-runs';
import { isFinal, OPERATOR_ACCOUNT } from '../../src/core/delivery';
import { concerns, ERASURE_STAGES, type ErasureProgress, type ErasureScope } from '../../src/core/erasure';
import type { EventRequest } from '../../src/core/request';
import { SIGNALS } from '../../src/core/temporal-names';
import { SECOND, toIso } from '../../src/core/time';
import type { StoredDelivery } from '../../src/store/delivery-log';
import type { StoredEvent } from '../../src/store/events';
import { watchedDestinationOf } from '../alerts/announce';
import type { ActivityDeps } from '../deps';
import { forEachOf } from '../heartbeat';
import { deleteDoomedRuns } from './doomed-runs';

const PAGE_SIZE = 200;
/** For a write that had passed its check when the erasure began, and for Temporal's listing. */
const SETTLING_MS = 2 * SECOND;
/** How long a cancelled run gets to tell its caller, beyond the time limit of a request that is under way. */
const CLOSING_MS = 20 * SECOND;

interface Erasure {
  deps: ActivityDeps;
  scope: ErasureScope;
  /** It covers what was created before this. */
  until: string;
}

/** Undefined once the stage is done. */
type More = { cursor?: string; erased?: number; pauseMs?: number } | undefined;
type Stage = (erasure: Erasure, cursor: string | undefined) => Promise<More>;

const STAGES: Record<(typeof ERASURE_STAGES)[number], Stage> = {
  /** Events and pages that are on their way into the log. */
  async drain({ deps, until }) {
    const settledAt = Date.parse(until) + SETTLING_MS;
    await setTimeout(Math.max(0, settledAt - Date.now()));
    const query = `WorkflowType IN ('eventFanOut', 'batchIntake') AND ExecutionStatus = 'Running' AND StartTime < '${toIso(settledAt)}'`;
    return (await deps.runs.list(query, 1)).length > 0 ? { pauseMs: SETTLING_MS } : undefined;
  },

  async deliveries(erasure) {
    const { deps, scope, until } = erasure;
    const { data } = await deps.store.history.walk({ ...scope, until }, { limit: PAGE_SIZE });
    if (scope.reference === undefined)
      await deps.store.erasures.doom([...new Set(data.map((state) => watchedDestinationOf(deps, state).key))]);
    await eraseDeliveries(
      deps,
      data.map(({ id }) => id),
    );
    return data.length > 0 ? { erased: data.length } : undefined;
  },

  async events({ deps, scope, until }) {
    const { data } = await deps.store.events.walk({ ...scope, until }, { limit: PAGE_SIZE });
    await eraseEvents(deps, data);
    return data.length > 0 ? {} : undefined;
  },

  async alertEvents({ deps, scope }, cursor) {
    const { data, nextCursor } = await deps.store.events.walk(
      { account: OPERATOR_ACCOUNT },
      { limit: PAGE_SIZE, cursor },
    );
    await eraseEvents(
      deps,
      data.filter(({ request }) => concerns(scope, request)),
    );
    return nextCursor ? { cursor: nextCursor } : undefined;
  },

  /** Those whose events have been pruned, or were never stored. */
  async alerts({ deps, scope }, cursor) {
    const { history, log } = deps.store;
    const { data, nextCursor } = await history.walk({ account: OPERATOR_ACCOUNT }, { limit: PAGE_SIZE, cursor });
    const bodies = [...(await log.bodies(data.map(({ id }) => id)))];
    const quoting = bodies.filter(([, body]) => concerns(scope, { account: OPERATOR_ACCOUNT, body: body.toString() }));
    await eraseDeliveries(
      deps,
      quoting.map(([id]) => id),
    );
    return nextCursor ? { cursor: nextCursor } : undefined;
  },

  /** The runs that are no delivery or event of the scope, and may have held one. */
  async copies(erasure) {
    const { store, runs } = erasure.deps;
    const { account, reference } = erasure.scope;
    const jobs = (await store.jobs.byReference(account)).filter((job) =>
      reference === undefined ? job.account === account : JSON.parse(job.scope ?? '{}').reference === reference,
    );
    // These two only carry content to a worker or back, for any number of accounts. Their callers have had the result.
    const closedBy = toIso(Date.now());
    await setTimeout(SETTLING_MS);
    const carriers = await runs.list(
      `WorkflowType IN ('batchIntake', 'deliveryLookup') AND CloseTime <= '${closedBy}'`,
    );
    await store.erasures.doom(carriers.map(({ workflowId }) => workflowId));
    await eraseWithRuns(erasure.deps, [...jobs.map(({ id }) => id), ...(await unstoredEvents(erasure))]);
    return undefined;
  },

  async runs({ deps }, cursor) {
    const next = await deleteDoomedRuns(deps, cursor);
    if (next !== null) return { cursor: next };
    return (await deps.store.erasures.doomed('', 1)).length > 0 ? { pauseMs: SETTLING_MS } : undefined;
  },
};

/** Takes an erasure one page further. Every page is safe to run twice. */
export async function eraseSome(
  deps: ActivityDeps,
  jobId: string,
  progress: ErasureProgress,
): Promise<ErasureProgress> {
  const { store } = deps;
  const { stage, cursor, retried } = progress;
  const entry = await store.jobs.find(jobId);
  if (stage === null || !entry?.scope) return { stage: null, retried };
  const { until, ...scope } = JSON.parse(entry.scope);
  const more = await STAGES[stage]({ deps, scope, until }, cursor);
  if (more) return { stage, cursor: more.cursor, pauseMs: more.pauseMs, retried: retried + (more.erased ?? 0) };

  const next = ERASURE_STAGES[ERASURE_STAGES.indexOf(stage) + 1] ?? null;
  if (next === null) {
    await store.jobs.noteEnded(jobId, { scope: null });
    await store.erasures.scrub();
  }
  return { stage: next, retried };
}

async function eraseEvents(deps: ActivityDeps, events: StoredEvent[]): Promise<void> {
  // A recipient may have been admitted since the erasure began, or not yet.
  const ids = events.flatMap(({ recipients, replays }) => [...recipients, ...replays].map(({ id }) => id));
  for (let first = 0; first < ids.length; first += PAGE_SIZE)
    await eraseDeliveries(deps, ids.slice(first, first + PAGE_SIZE));
  await eraseWithRuns(
    deps,
    events.map(({ id }) => id),
  );
}

async function eraseDeliveries(deps: ActivityDeps, ids: string[]): Promise<void> {
  const stored = [...(await deps.store.log.findAll(ids)).values()];
  await forEachOf(stored, (each) => stop(deps, each));
  const deliveredByBatch = ({ batchId, state, options }: StoredDelivery) =>
    batchId !== null && state.status === 'success' && !options.notify;
  await deps.store.erasures.doom(stored.filter((each) => !deliveredByBatch(each)).map(({ state }) => state.id));
  await deps.calls.send(await deps.store.erasures.erase(ids));
}

async function eraseWithRuns({ store }: ActivityDeps, ids: string[]): Promise<void> {
  await store.erasures.doom(ids);
  await store.erasures.erase(ids);
}

/** Cancels it and lets its run end by itself, so that whoever waits for an order learns whether it was placed. */
async function stop(
  { calls, runs, supervisor, actor }: ActivityDeps,
  { state, options, batchId }: StoredDelivery,
): Promise<void> {
  const needsNoRun = isFinal(state) || (batchId !== null && !options.notify);
  if (needsNoRun || !(await calls.wake(state.id, SIGNALS.cancel, { by: actor }))) return;
  const deadline = Date.now() + options.policy.timeoutMs + CLOSING_MS;
  for (let pauseMs = 50; Date.now() < deadline; pauseMs = Math.min(pauseMs * 1.5, SECOND)) {
    await setTimeout(pauseMs);
    if (!(await runs.isOpen(state.id))) return;
    supervisor.assertNotStopping();
  }
}

/** The events of release 0.1.0 are only in the inputs of their runs, for as long as Temporal keeps those. */
async function unstoredEvents({ deps: { store, runs }, scope }: Erasure): Promise<string[]> {
  const before = toIso(await store.events.storedSince());
  const found = await forEachOf(
    await runs.list(`WorkflowType = 'eventFanOut' AND StartTime < '${before}'`),
    async (run) => {
      const event = (await inputOf(runs, run)) as EventRequest | undefined;
      return event && concerns(scope, event) ? [run.workflowId] : [];
    },
  );
  return found.flat();
}
