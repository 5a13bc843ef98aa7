import { ApplicationFailure, CancellationScope, continueAsNew, upsertMemo, workflowInfo } from '@temporalio/workflow';
import type { Known } from '../src/core/agreement';
import type { DeliveryInput } from '../src/core/attempt-protocol';
import type { DeliveryState, Kind } from '../src/core/delivery';
import {
  afterAnnouncement,
  afterProgress,
  afterTry,
  afterWait,
  knownBy,
  nextStep,
  type Run,
} from '../src/core/lifecycle';
import { failureMemo, PERMANENTLY_FAILED } from '../src/core/temporal-names';
import { announce, wakeWatchers } from './announce';
import { attempt } from './attempts';
import { Display, describeFailure, describeHoldUp, describeWait } from './display';
import { Inbox } from './inbox';
import { admit, obey, recordAttempt, rejoin, unadmittedState } from './log-steps';

/** A webhook. Its schedule is durable timers, which allow jitter and tables, and which a signal can cut short. */
export function webhookDelivery(input?: DeliveryInput, carried?: Known): Promise<DeliveryState> {
  return deliver('webhook', input, carried);
}

/** An order. Its schedule is its activity's retry policy. */
export function orderSubmission(input?: DeliveryInput, carried?: Known): Promise<DeliveryState> {
  return deliver('submission', input, carried);
}

/** The life of one delivery. `nextStep` chooses each step, and this takes it. */
function deliver(kind: Kind, input?: DeliveryInput, carried?: Known): Promise<DeliveryState> {
  let run: Run;
  const display = new Display();
  const inbox = new Inbox({
    state: () => run?.state ?? carried?.state ?? unadmittedState(kind, input),
    waitingFor: () => run?.held?.waitingFor ?? null,
    known: () => (run ? knownBy(run) : carried),
    progress(state) {
      if (!run) return;
      run = afterProgress(run, state, inbox.isSending);
      if (inbox.isSending && run.state === state) display.show(state);
    },
  });

  // Temporal's cancellation arrives as a command like any other, and so never cuts a request or a write short.
  return CancellationScope.nonCancellable(async () => {
    run = await admit(kind, input, carried, inbox, display);
    for (let steps = 0; ; steps++) {
      const { state } = run;
      // Every run takes a step, or one whose admission fills its history would hand on for ever.
      const historyIsLong = steps > 0 && workflowInfo().continueAsNewSuggested;
      const signals = { hasMail: inbox.hasMail(), isCalled: inbox.isCalled, isWatched: inbox.watchers.length > 0 };
      const step = nextStep(run, { now: Date.now(), ...signals, historyIsLong });
      switch (step.do) {
        case 'attempt': {
          inbox.isCalled = false;
          const result = await attempt(run, inbox, display);
          run = afterTry(run, result, Date.now());
          break;
        }
        case 'record':
          run = await recordAttempt(run, step.state, step.attempt);
          break;
        case 'rejoin':
          inbox.isCalled = false;
          run = await rejoin(run, display);
          break;
        case 'wait':
          display.show(state, describeHoldUp(run.held));
          await inbox.waitForNews(step.until, describeWait(state, run.held));
          run = afterWait(run);
          break;
        case 'obey':
          run = await obey(run, inbox);
          break;
        case 'announce':
          await announce(run);
          run = afterAnnouncement(run, state);
          break;
        case 'wakeWatchers':
          await wakeWatchers(inbox.watchers.splice(0));
          break;
        case 'hold':
          // Those who wait for the result watch the history for this.
          upsertMemo(failureMemo(state.round, describeFailure(state)));
          display.show(state, run.held?.error);
          await inbox.waitForNews(step.until, 'permanently failed: open for a retry signal');
          run = afterWait(run);
          break;
        case 'continueAsNew':
          // The request goes along, since the log may yet lose it. A large one can be found in this run's history.
          return continueAsNew({ ...(!run.isBulky && input), redrive: undefined, resume: true }, inbox.known());
        case 'complete':
          display.show(state);
          return state;
        case 'fail':
          display.show(state);
          throw ApplicationFailure.create({
            type: PERMANENTLY_FAILED,
            message: `${describeFailure(state)} To re-drive it, run: postrider deliveries retry ${state.id}`,
            details: [state],
            nonRetryable: true,
            category: 'BENIGN',
          });
      }
    }
  });
}
