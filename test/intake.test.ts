import { afterEach, expect, test, vi } from 'vitest';
import { Intake } from '../src/client/intake';
import { unreachable } from '../src/client/temporal-errors';
import { capacityOf } from '../src/worker/capacity';

afterEach(() => vi.useRealTimers());

/** An intake whose worker takes up nothing until it is told to. */
function fullIntake() {
  vi.useFakeTimers();
  const intake = new Intake();
  const started: string[] = [];
  const send = (id, owner, isOrder = false) =>
    intake.pace(id, { owner, isOrder }, async () => ({ isEager: started.push(id) > 0 }));
  for (let n = 0; n < 100; n++) void send(`flood-${n}`, 'flood');
  return { intake, started, send };
}

test('orders go first, and then owners take turns', async () => {
  const { intake, started, send } = fullIntake();
  await vi.advanceTimersByTimeAsync(0);
  const room = started.length;
  for (const id of ['a-1', 'a-2', 'b-1']) void send(id, id[0]);
  void send('order', 'flood', true);
  for (let n = 0; n < 6; n++) {
    intake.admitted(started[n], true);
    await vi.advanceTimersByTimeAsync(0);
  }
  expect(started.slice(room)).toEqual(['order', `flood-${room}`, 'a-1', 'b-1', `flood-${room + 1}`, 'a-2']);
});

test('the owner of a flood is refused, and not another owner or an order', () => {
  const { intake, send } = fullIntake();
  for (let n = 100; n < 400; n++) void send(`flood-${n}`, 'flood');
  expect(() => intake.assertRoom({ owner: 'flood', isOrder: false })).toThrow(/Nothing was stored/);
  expect(() => intake.assertRoom({ owner: 'other', isOrder: false })).not.toThrow();
  expect(() => intake.assertRoom({ owner: 'flood', isOrder: true })).not.toThrow();
});

test('starts go on past a worker that takes up nothing, which counts as stalled until it does', async () => {
  const { intake, started, send } = fullIntake();
  for (let n = 100; n < 300; n++) void send(`flood-${n}`, 'flood');
  await vi.advanceTimersByTimeAsync(13_000);
  expect([started.length > 100, intake.isStalled()]).toEqual([true, true]);
  intake.admitted(started[0], true);
  expect(intake.isStalled()).toBe(false);
});

test('those who wait are told at once that Temporal is away, and that nothing was stored', async () => {
  const intake = new Intake();
  const start = vi.fn(() => Promise.reject(unreachable(new Error('refused'))));
  const ends = await Promise.allSettled(
    Array.from({ length: 50 }, (_, n) => intake.pace(String(n), { owner: '', isOrder: false }, start)),
  );
  expect(ends.filter(({ reason }) => /Nothing was stored/.test(reason.message))).toHaveLength(
    50 - start.mock.calls.length,
  );
  expect(start.mock.calls.length).toBeLessThan(50);
});

test.each([256, 1024, 4096, 1_048_576])('a process with %i descriptors plans for fewer', (descriptors) => {
  const { lanes, outgoingSockets, incomingSockets, cachedWorkflows } = capacityOf(descriptors, 2 ** 29);
  expect(outgoingSockets + incomingSockets).toBeLessThan(descriptors - 100);
  expect(lanes.local + lanes.main + lanes.batch + lanes.overflow).toBeLessThan(outgoingSockets);
  expect(Math.min(...Object.values(lanes))).toBeGreaterThan(5);
  expect(lanes.local).toBeLessThan(cachedWorkflows);
});
