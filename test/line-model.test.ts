// The real store, driven by stand-ins for workflows that take their steps in whatever order a seed gives.
import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import fc from 'fast-check';
import { afterAll, afterEach, beforeAll, describe, expect, inject, test, vi } from 'vitest';
import { replaced } from '../src/admin/endpoint-edits';
import { isSettled } from '../src/core/delivery';
import { BUILT_IN_POLICIES } from '../src/core/policies';
import { toIso } from '../src/core/time';
import { afterAttempt, afterCommands, initialState } from '../src/core/transitions';
import { openDatabase, openStore } from '../src/store/store';
import { createDatabase } from './support/postgres';
import { ENCRYPTION_KEY } from './support/rest';
import { scratchDirectory } from './support/scratch';

const url = 'https://shop.example/';
const limits = fc.record({ maxConcurrency: fc.constantFrom(1, 2, 5), rateLimit: fc.constantFrom(null, 0.1, 3) });
const who = fc.nat(20);
/** With `crashes`, the process dies between the write and its signals, and the step is repeated some time later. */
const crashes = fc.constantFrom(false, false, false, true);
const step = fc.oneof(
  {
    weight: 4,
    arbitrary: fc.record({ do: fc.constant('send'), key: fc.constantFrom(undefined, 'a', 'b'), isTest: crashes }),
  },
  {
    weight: 8,
    arbitrary: fc.record({ do: fc.constant('ask'), who, crashes, hasSlot: fc.constantFrom(true, true, false) }),
  },
  {
    weight: 5,
    arbitrary: fc.record({
      do: fc.constant('answer'),
      who,
      crashes,
      status: fc.constantFrom(200, 200, 500, 429, null),
    }),
  },
  fc.record({ do: fc.constantFrom('cancel', 'retry'), who, crashes }),
  fc.record({ do: fc.constant('limit'), limits, crashes }),
  fc.record({ do: fc.constant('pass'), ms: fc.constantFrom(100, 3000) }),
  fc.record({ do: fc.constant('repeat') }),
);

class World {
  endpointId = randomUUID();
  runs = [];
  /** For each key, those that have yet to settle, in their order. */
  keys = { a: [], b: [] };
  owesSignals = false;
  heldUntil = 0;
  lastStartAt = 0;

  constructor(store, sql) {
    Object.assign(this, { store, sql });
  }

  async limit({ limits, crashes }) {
    this.limits = limits;
    await this.store.endpoints.save(this.endpointId, (now) =>
      replaced(now, { account: this.endpointId, url, ...limits }),
    );
    this.signal(await this.store.lines.calls(this.endpointId), crashes);
  }

  async send({ key, isTest }) {
    const identity = { id: randomUUID(), kind: 'webhook', policy: 'p', maxAttempts: 2, createdAt: toIso(Date.now()) };
    const request = { endpointId: this.endpointId, orderingKey: key, eventType: isTest ? 'postrider.test' : 'paid' };
    const run = { state: initialState(identity, request), dueAt: 0 };
    await this.store.log.insert(run.state, { policy: BUILT_IN_POLICIES.standard }, Buffer.from(''));
    this.runs.push(run);
    this.keys[key]?.push(run);
  }

  canAsk = (run) =>
    !run.isSending && !isSettled(run.state) && (run.dueAt <= Date.now() || (run.isInLine && run.isCalled));

  async ask({ who, crashes, hasSlot }) {
    const run = this.pick(who, this.canAsk);
    if (!run) return;
    run.isCalled = false;
    const { turn, calls } = await this.store.lines.takeTurn(run.state, hasSlot);
    this.signal(calls, crashes);
    run.isInLine = 'waitingFor' in turn;
    run.dueAt = run.isInLine ? (turn.wakeAt ?? Number.POSITIVE_INFINITY) : 0;
    if (!('sendAt' in turn)) return;
    const { maxConcurrency, rateLimit } = this.limits;
    expect(this.runs.filter(({ isSending }) => isSending).length).toBeLessThan(maxConcurrency);
    expect(turn.sendAt).toBeGreaterThanOrEqual(this.heldUntil);
    if (rateLimit) {
      expect(turn.sendAt - this.lastStartAt).toBeGreaterThan(1000 / rateLimit - 0.01);
      this.lastStartAt = turn.sendAt;
    }
    expect(this.keys[run.state.orderingKey]?.[0] ?? run).toBe(run);
    run.isSending = true;
  }

  async answer({ who, crashes, status }) {
    const run = this.pick(who, ({ isSending }) => isSending);
    if (!run) return;
    const { round, attemptCount } = run.state;
    const attempt = {
      ...{
        round,
        number: attemptCount + 1,
        url,
        startedAt: toIso(Date.now()),
        durationMs: status ? 0 : 9000,
        statusCode: status,
      },
      ...{
        error: status ? null : { code: 'timeout', message: '' },
        mayHaveArrived: false,
        location: null,
        responseBody: null,
      },
    };
    const next = afterAttempt(run.state, attempt, { outcome: status === 200 ? 'success' : 'retry' }, 2000);
    const holdUntil = status === 429 ? Date.now() + 5000 : undefined;
    this.heldUntil = holdUntil ?? this.heldUntil;
    Object.assign(run, { isSending: false, dueAt: Date.now() + 2000 });
    await this.change(run, next, crashes, { attempt, holdUntil });
  }

  cancel = (step) => this.command(step);
  retry = (step) => this.command(step);

  async command({ do: type, who, crashes }) {
    const run = this.pick(who, ({ isSending }) => !isSending);
    const next = run && afterCommands(run.state, [{ type }], Date.now());
    if (!run || next === run.state) return;
    run.dueAt = 0;
    await this.change(run, next, crashes);
  }

  pass({ ms }) {
    vi.setSystemTime(Date.now() + ms);
  }

  async repeat() {
    if (this.owesSignals) this.signal(await this.store.lines.calls(this.endpointId), false);
    this.owesSignals = false;
  }

  async change(run, next, crashes, companions?) {
    const key = this.keys[run.state.orderingKey];
    if (key?.includes(run) && isSettled(next)) key.splice(key.indexOf(run), 1);
    else if (!isSettled(next) && isSettled(run.state)) key?.push(run);
    const { states, calls } = await this.store.log.change([{ seen: run.state, next, ...companions }]);
    run.state = states.get(next.id);
    this.signal(calls, crashes);
  }

  signal(calls, crashes) {
    this.owesSignals ||= crashes;
    for (const run of this.runs) run.isCalled ||= !crashes && calls.some(({ id }) => id === run.state.id);
  }

  pick(index, fits) {
    const fitting = this.runs.filter(fits);
    return fitting[index % fitting.length];
  }

  async stages() {
    const places = await this.sql
      .selectFrom('places')
      .select('stage')
      .where('destination', '=', this.endpointId)
      .execute();
    return places.map(({ stage }) => stage);
  }

  /** With no more faults and no maintenance, everything must come to its end. */
  async finish() {
    await this.repeat();
    for (let open = this.runs; open.length > 0; open = this.runs.filter(({ state }) => !isSettled(state))) {
      if (open.some(({ isSending }) => isSending)) await this.answer({ who: 0, status: 200 });
      else if (open.some(this.canAsk)) await this.ask({ who: 0, hasSlot: true });
      else {
        const next = Math.min(...open.map(({ dueAt }) => dueAt));
        expect(next, 'somebody is on a timer').toBeLessThan(Number.POSITIVE_INFINITY);
        vi.setSystemTime(Math.ceil(next));
      }
    }
    expect(await this.stages()).toEqual([]);
  }
}

describe.each([
  ['SQLite', 120, async () => join(scratchDirectory(), 'log.db')],
  ['PostgreSQL', 20, () => createDatabase(inject('postgresUrl'))],
])('a line on %s', (_engine, numRuns, newDatabase) => {
  let store;
  let database;
  beforeAll(async () => {
    const databaseUrl = await newDatabase();
    store = await openStore({ databaseUrl, encryptionKey: ENCRYPTION_KEY });
    database = await openDatabase(databaseUrl);
  });
  afterEach(() => vi.useRealTimers());
  afterAll(() => Promise.all([store.close(), database.sql.destroy()]));

  test('never has someone ready and nobody called, keeps its limits and its order, and drains', async () => {
    vi.useFakeTimers({ toFake: ['Date'] });
    const property = fc.asyncProperty(
      limits,
      fc.array(step, { minLength: 10, maxLength: 70, size: 'max' }),
      async (first, steps) => {
        const world = new World(store, database.sql);
        await world.limit({ limits: first });
        for (const each of steps) {
          world.pass({ ms: 1 });
          await world[each.do](each);
          const stages = await world.stages();
          if (stages.includes('ready'))
            expect(stages.some((stage) => ['called', 'sending'].includes(stage))).toBe(true);
        }
        await world.finish();
      },
    );
    await fc.assert(property, { seed: 11, numRuns });
  });

  test('takes joins, leaves and changes of limits all at once, with no deadlock', async () => {
    const world = new World(store, database.sql);
    await world.limit({ limits: { maxConcurrency: 2, rateLimit: null } });
    await Promise.all(Array.from({ length: 40 }, (_, n) => world.send({ key: [undefined, 'a'][n % 2] })));
    await Promise.all(
      world.runs.map(async ({ state }, n) => {
        await store.lines.takeTurn(state, true);
        if (n % 8 === 0) await world.limit({ limits: { maxConcurrency: 1 + (n % 3), rateLimit: null } });
        await store.log.change([{ seen: state, next: afterCommands(state, [{ type: 'cancel' }], Date.now()) }]);
      }),
    );
    expect(await world.stages()).toEqual([]);
  });
});
