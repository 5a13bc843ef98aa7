// The steps in which a run turns to the log. Each repeats until the database answers.
import { workflowInfo } from '@temporalio/workflow';
import type { Known } from '../src/core/agreement';
import type { AdmitInput, DeliveryInput } from '../src/core/attempt-protocol';
import { ACTORS } from '../src/core/audit';
import { type Attempt, type DeliveryState, isSettled, type Kind } from '../src/core/delivery';
import { afterAdmission, afterChange, afterRecord, afterRejoin, knownBy, type Run } from '../src/core/lifecycle';
import { applyCommands, initialState } from '../src/core/transitions';
import { repeatUntilDone } from './call-activity';
import type { Display } from './display';
import type { Inbox } from './inbox';

export function unadmittedState(kind: Kind, input: DeliveryInput | undefined): DeliveryState {
  const { id, startedAt } = thisRun(kind);
  return initialState({ id, kind, policy: 'unresolved', maxAttempts: 0, createdAt: startedAt }, input ?? {});
}

/** Writes the delivery to the log, or takes it from there. */
export async function admit(
  kind: Kind,
  input: DeliveryInput | undefined,
  known: Known | undefined,
  inbox: Inbox,
  display: Display,
): Promise<Run> {
  const identity = thisRun(kind);
  const admission = await repeatUntilDone('admit', 'admit', { ...identity, input, known });
  display.startAfresh(admission.searchable);
  inbox.open(admission, Boolean(input?.redrive));
  return afterAdmission(admission, identity.startedAt, Date.now(), known);
}

/** Brings the run and the log back into agreement, whichever has lost something. */
export async function rejoin(run: Run, display: Display): Promise<Run> {
  const { state, held, apart } = run;
  if (apart === 'unsure') display.show(state, held?.error);
  const askedAt = Date.now();
  const input = { ...thisRun(state.kind), input: { resume: true }, known: knownBy(run), voidMark: held?.voidMark };
  const admission = await repeatUntilDone('admit', 'agree with the log', input);
  if (apart === 'lost') display.startAfresh(admission.searchable);
  return afterRejoin(run, admission, askedAt, Date.now());
}

export async function recordAttempt(run: Run, state: DeliveryState, attempt: Attempt): Promise<Run> {
  const logged = await repeatUntilDone('record', `record attempt ${attempt.number}`, state, attempt, run.policy);
  return afterRecord(run, logged ?? state);
}

/** Applies the signals that have arrived, and the expiry time. */
export async function obey(before: Run, inbox: Inbox): Promise<Run> {
  const commands = inbox.standingCommands();
  const { next: wanted, taken } = applyCommands(before.state, commands, Date.now());
  const acts = taken.map(({ type, by = ACTORS.temporal }) => ({ actor: by, action: `delivery.${type}` as const }));
  const run =
    wanted === before.state
      ? { ...before, hasReacted: true }
      : afterChange(
          before,
          wanted,
          await repeatUntilDone('record', `record ${wanted.status}`, wanted, undefined, undefined, acts),
        );
  if (!run.hasReacted) return run;
  inbox.discard(commands);
  if (!inbox.takeRecheck() || isSettled(run.state)) return run;
  return { ...run, state: await repeatUntilDone('recheck', 'check the endpoint', run.state, run.policy) };
}

function thisRun(kind: Kind): Omit<AdmitInput, 'input'> {
  const { workflowId, startTime, originalExecutionRunId } = workflowInfo();
  return { id: workflowId, kind, startedAt: startTime.toISOString(), originalRunId: originalExecutionRunId };
}
