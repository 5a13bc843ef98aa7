import { Context } from '@temporalio/activity';
import type { Identity } from '../../src/client/deliveries';
import { knownByPastRuns } from '../../src/client/past-runs';
import type { Admission, AdmitInput, DeliveryInput } from '../../src/core/attempt-protocol';
import { type DeliveryState, isSettled, OPERATOR_ACCOUNT } from '../../src/core/delivery';
import { invalidField, isRefusal } from '../../src/core/errors';
import { ID_PATTERN, ID_RULE, isIssuedId } from '../../src/core/ids';
import { assertFitsKind, type DeliveryRequest } from '../../src/core/request';
import { WORKFLOW_TYPES } from '../../src/core/temporal-names';
import { msUntil, toIso } from '../../src/core/time';
import { revised } from '../../src/core/transitions';
import { raiseAlert } from '../../src/sending/alerts';
import { changeDelivery } from '../../src/sending/change';
import { type Plan, planDelivery } from '../../src/sending/plan';
import { findRepeat } from '../../src/sending/repeats';
import { requestIn } from '../../src/sending/run-input';
import type { ActivityDeps } from '../deps';
import { doomIfErased } from '../jobs/doomed-runs';
import { failIfUnwanted } from './recheck';
import { rejoin } from './rejoin';

const BULKY_LENGTH = 64 * 1024;

type Entry = Pick<Plan, 'state' | 'options' | 'waitMs'> & Pick<Admission, 'isFromBatch'>;

/** Checks a run's input, then writes the delivery to the log or takes the one that is there. */
export async function admit(deps: ActivityDeps, input: AdmitInput): Promise<Admission> {
  const { id, kind, startedAt, originalRunId, known } = input;
  try {
    if (!ID_PATTERN.test(id)) throw invalidField('workflowId', `${ID_RULE}.`);
    const { state, options, waitMs, isFromBatch } = await enter(deps, { id, kind, createdAt: startedAt }, input);
    const isExpectedHere = deps.runs.intake?.admitted(id, true);
    return {
      // After the row is written, so that a deactivation either shows here or finds the row. An attempt looks for itself.
      state: waitMs > 0 ? await failIfUnwanted(deps, state) : state,
      policy: options.policy,
      notify: options.notify,
      waitMs,
      isFromBatch,
      isBulky: ((input.input as DeliveryInput).body?.length ?? 0) > BULKY_LENGTH || undefined,
      searchable: deps.searchable,
      isRerun: (originalRunId && originalRunId !== Context.current().info.workflowExecution?.runId) || undefined,
      isAwaited: (!isExpectedHere && state.orderingKey && (await deps.store.lines.stageOf(id)) === 'head') || undefined,
    };
  } catch (error) {
    deps.runs.intake?.admitted(id, false);
    await doomIfErased(deps, id, error);
    // Whoever got an id may never look at its run.
    if (
      isRefusal(error) &&
      error.code !== 'erased' &&
      (isIssuedId(id) || known) &&
      known?.state.account !== OPERATOR_ACCOUNT
    ) {
      const data = { id, kind, code: error.code, message: error.message };
      deps.logger.error({ id, code: error.code }, 'delivery refused');
      await raiseAlert(deps, 'delivery.refused', `${id}:${startedAt}`, data);
    }
    throw error;
  }
}

async function enter(deps: ActivityDeps, identity: Identity, { input, known, voidMark }: AdmitInput): Promise<Entry> {
  const { store, runs } = deps;
  const { id, kind } = identity;
  const request = requestIn(input);
  if (request) assertFitsKind(kind, request);
  // Temporal lets a raw start use an id again, and the log may have lost the order that had it.
  const mayRepeatUnseen = kind === 'submission' && !isIssuedId(id);
  const past = known ?? (mayRepeatUnseen ? await knownByPastRuns(runs, id) : undefined);
  const fresh = request && !past && (await insert(deps, identity, request));
  if (fresh) return fresh;

  if (request) await findRepeat(store, id, request);
  const found = await store.log.find(id);
  const logged = found?.state;
  if (logged && logged.kind !== kind) {
    throw invalidField('workflowId', `belongs to a ${logged.kind}. Start ${WORKFLOW_TYPES[logged.kind]}.`);
  }
  if (voidMark && logged?.sendingSince === toIso(voidMark))
    await changeDelivery(deps, logged, { ...logged, sendingSince: null });
  const needsNoSearch = past || found?.batchId;
  const { state, options, takenAt } = await rejoin(
    deps,
    identity,
    needsNoSearch ? past : await knownByPastRuns(runs, id),
  );
  const isFromBatch = takenAt === Date.parse(identity.createdAt) || undefined;
  const entry = { state, options, isFromBatch, waitMs: msUntil(state.nextAttemptAt, Date.now()) };
  return options.unresolved && !isSettled(state) ? withPolicy(deps, entry) : entry;
}

/** Returns undefined if the id is taken. */
async function insert(deps: ActivityDeps, identity: Identity, request: DeliveryRequest): Promise<Entry | undefined> {
  const plan = await planDelivery(deps, identity, request);
  // A send has checked its policy against some worker, so the fault is ours. Nobody has checked a raw start's.
  if (isRefusal(plan.problem) && !isIssuedId(identity.id)) throw plan.problem;
  return (await deps.store.log.insert(plan.state, plan.options, Buffer.from(request.body))) ? plan : undefined;
}

/** Gives a delivery the policy that it has been waiting for, if this worker has it. */
async function withPolicy(deps: ActivityDeps, entry: Entry): Promise<Entry> {
  const { state, options } = entry;
  const { policy: standIn, unresolved, ...request } = options;
  const { problem, ...plan } = await planDelivery(deps, state, {
    ...request,
    ...unresolved,
    endpointId: state.endpointId ?? undefined,
    account: state.account ?? undefined,
    deliverAt: state.nextAttemptAt ?? undefined,
  });
  if (problem) return entry;
  const { policy, maxAttempts, nextAttemptAt } = plan.state;
  const changes: Partial<DeliveryState> = { policy, maxAttempts, nextAttemptAt, lastError: null };
  const resolved = await changeDelivery(deps, state, revised(state, changes, Date.now()), { options: plan.options });
  return resolved ? { ...entry, ...plan, state: resolved } : entry;
}
