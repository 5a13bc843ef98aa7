import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { agreedState } from '../src/core/agreement';
import { isFinal, isSettled, KINDS } from '../src/core/delivery';
import {
  afterAdmission,
  afterAnnouncement,
  afterChange,
  afterRecord,
  afterRejoin,
  afterTry,
  afterWait,
  NEVER,
  nextStep,
} from '../src/core/lifecycle';
import { BUILT_IN_POLICIES } from '../src/core/policies';
import { toIso } from '../src/core/time';
import { afterAttempt, afterCommands, hasLapsed, initialState, presentState } from '../src/core/transitions';
import { judge } from '../src/core/verdict';

const START = 1_000_000;
const POLICIES = { webhook: BUILT_IN_POLICIES.standard, submission: BUILT_IN_POLICIES['simpler-submit'] };
const NOTIFY = { workflowId: 'w', signal: 's' };

function stateOf(kind, fields = {}) {
  const identity = { id: 'd', kind, policy: 'p', maxAttempts: 3, createdAt: toIso(START) };
  return { ...initialState(identity, { url: 'https://shop.example' }), ...fields };
}

const admissionOf = (state, notify?) => ({ state, policy: POLICIES[state.kind], notify, waitMs: 0, searchable: true });
const runOf = (state, fields = {}) => ({ ...afterAdmission(admissionOf(state), toIso(START), START), ...fields });

function answered(state, statusCode, now, body = '{"order_id":1}') {
  const exchange = { sent: true, statusCode, location: null, body: Buffer.from(body), truncated: false, error: null };
  const verdict = judge(state.kind, POLICIES[state.kind], exchange);
  const attempt = {
    ...{ round: state.round, number: state.attemptCount + 1, url: state.url, startedAt: toIso(now), durationMs: 0 },
    ...{ statusCode, error: null, mayHaveArrived: verdict.mayHaveArrived, location: null, responseBody: body },
  };
  return { attempt, state: afterAttempt(state, attempt, verdict, 1000) };
}

describe('the next step', () => {
  const failed = { status: 'permanently_failed', reason: 'exhausted' };
  const told = { announcedRevision: 0 };
  const inLine = { dueAt: NEVER, held: { cause: 'line' } };
  const week = START + POLICIES.webhook.holdFailedMs;

  test.each([
    ['a new delivery', 'webhook', {}, {}, {}, { do: 'attempt' }],
    ['one that is not due', 'webhook', {}, { dueAt: START + 5 }, {}, { do: 'wait', until: START + 5 }],
    [
      'one that expires first',
      'webhook',
      { expiresAt: toIso(START + 2) },
      { dueAt: START + 5 },
      {},
      { do: 'wait', until: START + 2 },
    ],
    ['one that has expired', 'webhook', { expiresAt: toIso(START) }, {}, {}, { do: 'obey' }],
    ['mail, before an attempt', 'webhook', {}, {}, { hasMail: true }, { do: 'obey' }],
    ['mail, before news', 'webhook', failed, {}, { hasMail: true }, { do: 'obey' }],
    [
      'news that mail led to, before more mail',
      'webhook',
      failed,
      { hasReacted: true },
      { hasMail: true },
      { do: 'announce' },
    ],
    ['mail, before the end', 'webhook', { status: 'success' }, { hasReacted: true }, { hasMail: true }, { do: 'obey' }],
    ['a log that may differ, before mail', 'webhook', {}, { apart: 'unsure' }, { hasMail: true }, { do: 'rejoin' }],
    ['an unrecorded outcome, before all', 'webhook', {}, { unrecorded: {} }, { hasMail: true }, { do: 'record' }],
    ['a plain success', 'webhook', { status: 'success' }, {}, { historyIsLong: true }, { do: 'complete' }],
    ['a success with a caller to tell', 'webhook', { status: 'success' }, { notify: NOTIFY }, {}, { do: 'announce' }],
    [
      'a success at a failing endpoint',
      'webhook',
      { status: 'success' },
      { endpointRecovered: true },
      {},
      { do: 'announce' },
    ],
    ["an order's success", 'submission', { status: 'success' }, {}, {}, { do: 'announce' }],
    ['one in line', 'webhook', {}, inLine, {}, { do: 'wait', until: NEVER }],
    ['one in line that is called', 'webhook', {}, inLine, { isCalled: true }, { do: 'attempt' }],
    ['a call for one that is not due', 'webhook', {}, { dueAt: START + 5 }, { isCalled: true }, { do: 'rejoin' }],
    ['a watcher, before the end', 'webhook', { status: 'success' }, {}, { isWatched: true }, { do: 'wakeWatchers' }],
    ['a long history', 'webhook', {}, {}, { historyIsLong: true }, { do: 'continueAsNew' }],
    ['a failed webhook', 'webhook', failed, told, {}, { do: 'hold', until: week }],
    ['a failed webhook a week on', 'webhook', failed, told, { now: week }, { do: 'fail' }],
    ['a failed order', 'submission', failed, told, { now: week }, { do: 'hold', until: NEVER }],
  ])('for %s', (_name, kind, state, run, surroundings, step) => {
    const around = { now: START, hasMail: false, historyIsLong: false, ...surroundings };
    expect(nextStep(runOf(stateOf(kind, state), run), around)).toEqual(step);
  });
});

test('faults of our own are waited out ever longer, up to 30 s, and a try that works ends that', () => {
  let run = runOf(stateOf('webhook'));
  const pauses = Array.from({ length: 7 }, () => {
    run = afterRejoin(afterTry(run, undefined, START), admissionOf(run.state), START, START);
    return run.dueAt - START;
  });
  expect(pauses).toEqual([0, 1000, 3000, 7000, 15_000, 30_000, 30_000]);
  expect(afterTry(run, { type: 'advanced', state: run.state, waitMs: 0, lane: 'main' }, START).faults).toBe(0);
});

test.each([
  [200, 'thanks', true],
  [302, '', true],
  [422, '', false],
  [504, '', false],
])("whether a retry from before an order's answer of %i %s lapses", (statusCode, body, lapses) => {
  const { state } = answered(stateOf('submission'), statusCode, START, body);
  expect(hasLapsed(state, { type: 'retry', seenRevision: 0 })).toBe(lapses);
  expect(presentState(state, [{ type: 'retry', seenRevision: 0 }], START).round).toBe(lapses ? 1 : 2);
  expect(hasLapsed(state, { type: 'retry', seenRevision: 1 })).toBe(false);
});

/** What happens around one step: a signal, an answer, a fault, and perhaps a restore of the log. */
const happening = fc.record({
  signal: fc.constantFrom(undefined, undefined, undefined, 'retry', 'cancel'),
  answer: fc.constantFrom([200], [200, 'thanks'], [302], [422], [500], [500], [504]),
  fault: fc.constantFrom(undefined, undefined, 'result lost', 'not recorded'),
  restoreTo: fc.option(fc.nat(), { freq: 2, nil: undefined }),
});

/** Drives the pure lifecycle against a log in memory, as the workflow and its activities do. */
function simulate(kind, happenings) {
  let [now, log, mail] = [START, stateOf(kind), []];
  let run = runOf(log, { notify: NOTIFY });
  const [backups, posts, announced] = [[log], [], []];
  function write(state) {
    backups.push(state);
    log = state;
    return state;
  }

  for (let index = 0; index < happenings.length + 50; index++) {
    const { signal, answer = [200], fault, restoreTo } = happenings[index] ?? {};
    if (signal) mail.push({ type: signal });
    // Only what the run has heard of can be brought back.
    if (restoreTo !== undefined && log.revision <= run.state.revision) log = backups[restoreTo % backups.length];
    const step = nextStep(run, { now, hasMail: mail.length > 0, historyIsLong: false });
    const isAtRest = ['complete', 'fail'].includes(step.do) || (step.do === 'hold' && index >= happenings.length);
    if (isAtRest) return { run, log: agreedState(log, run.state), posts, announced };

    if (step.do === 'attempt' && log.revision < run.state.revision) {
      run = afterTry(run, { type: 'not_sent', cause: 'missing', waitMs: 0, lane: 'main' }, now);
    } else if (step.do === 'attempt') {
      const { state, attempt } = answered(log, answer[0], now, answer[1]);
      posts.push(state);
      if (fault !== 'not recorded') write(state);
      const unrecorded = fault === 'not recorded' ? attempt : undefined;
      const result = { type: 'advanced', state, unrecorded, waitMs: 1000, lane: 'main' };
      run = afterTry(run, fault === 'result lost' ? undefined : result, now);
    } else if (step.do === 'record') {
      run = afterRecord(run, write(agreedState(log, step.state)));
    } else if (step.do === 'rejoin') {
      run = afterRejoin(run, admissionOf(write(agreedState(log, run.state))), now, now);
    } else if (step.do === 'obey') {
      const wanted = afterCommands(run.state, mail, now);
      const logged = log.revision === run.state.revision ? write(wanted) : null;
      run = wanted === run.state ? { ...run, hasReacted: true } : afterChange(run, wanted, logged);
      if (run.hasReacted) mail = [];
    } else if (step.do === 'announce') {
      announced.push(run.state.revision);
      run = afterAnnouncement(run, run.state);
    } else {
      if (step.do === 'wait') now = step.until;
      run = afterWait(run);
    }
  }
  throw new Error('The run never came to rest.');
}

test('whatever happens, a delivery settles, is announced, keeps its count and its doubt, and agrees with the log', () => {
  const holds = fc.property(fc.constantFrom(...KINDS), fc.array(happening, { maxLength: 40 }), (kind, happenings) => {
    const { run, log, posts, announced } = simulate(kind, happenings);
    expect([isSettled(run.state), log]).toEqual([true, run.state]);
    expect([announced.at(-1), new Set(announced).size]).toEqual([log.revision, announced.length]);
    const attempts = posts.map(({ round, attemptCount }) => `${round}.${attemptCount}`);
    expect(new Set(attempts).size).toBe(posts.length);
    expect(posts.filter(({ attemptCount }) => attemptCount > 3)).toEqual([]);
    expect(log.mayHaveArrived).toBe(posts.some(({ mayHaveArrived }) => mayHaveArrived));
    // A success is the last request, unless a webhook is asked for again; and a plain retry never asks for that.
    expect(posts.slice(0, -1).filter(isFinal)).toEqual([]);
  });
  fc.assert(holds, { seed: 1, numRuns: 2000 });
});

test('agreement never takes back a doubt or the end of an order, and a second one changes nothing', () => {
  const state = (kind) =>
    fc
      .record({
        status: fc.constantFrom('pending', 'failed', 'permanently_failed', 'cancelled', 'success'),
        round: fc.integer({ min: 1, max: 3 }),
        revision: fc.nat(5),
        mayHaveArrived: fc.boolean(),
      })
      .map((fields) => stateOf(kind, fields));
  const pairs = fc.constantFrom(...KINDS).chain((kind) => fc.tuple(state(kind), state(kind)));
  const holds = fc.property(pairs, ([logged, known]) => {
    const agreed = agreedState(logged, known);
    expect(agreedState(agreed, known)).toBe(agreed);
    expect(agreed.revision).toBeGreaterThanOrEqual(logged.revision);
    expect(agreed.mayHaveArrived).toBe(logged.mayHaveArrived || known.mayHaveArrived);
    const end = ['success', 'cancelled'].find((status) => [logged.status, known.status].includes(status));
    if (logged.kind === 'submission' && end) expect(agreed.status).toBe(end);
  });
  fc.assert(holds, { seed: 1, numRuns: 2000 });
});
