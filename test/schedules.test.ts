import { tsToMs } from '@temporalio/common/lib/time';
import { describe, expect, test } from 'vitest';
import { BUILT_IN_POLICIES } from '../src/core/policies';
import { baseWaitsMs } from '../src/core/schedule';
import { summaryOf, timersIn } from './support/history';
import { inTurn, ORDER, startReceiver } from './support/receiver';
import { PATIENT, QUICK, useStack } from './support/stack';
import { until } from './support/until';

const stack = useStack({ policies: { house: { ...QUICK, maxAttempts: 2 } } });
const fromNow = (ms) => new Date(Date.now() + ms).toISOString();
const gapsBetween = (requests) => requests.slice(1).map((request, index) => request.at - requests[index].at);
const firstTimer = (id) => until(async () => timersIn(await stack.history(id))[0]);

/** A built-in policy on a clock that runs `factor` times as fast. */
function scaled(name, factor) {
  const { backoff, initialDelayMs } = BUILT_IN_POLICIES[name];
  const scale = (ms) => ms && Math.ceil(ms / factor);
  const faster =
    backoff.type === 'table'
      ? { waitsMs: backoff.waitsMs.map(scale), thenMs: scale(backoff.thenMs) }
      : { unitMs: scale(backoff.unitMs) };
  return { extends: name, initialDelayMs: scale(initialDelayMs), backoff: { ...backoff, ...faster } };
}

describe.concurrent('schedules', () => {
  test('simpler-submit posts 4 times, 1, 2 and 3 s apart, by the retry policy of one activity', async () => {
    const receiver = await startReceiver(() => 503);
    const order = await stack.client.submit({ url: receiver.url, payload: {} });
    expect(order).toMatchObject({
      status: 'permanently_failed',
      reason: 'exhausted',
      attemptCount: 4,
      mayHaveArrived: true,
    });
    expect(receiver.requests).toHaveLength(4);
    // Only that none is early. How late they are is a matter for the benchmark.
    for (const [index, gap] of gapsBetween(receiver.requests).entries())
      expect(gap).toBeGreaterThan((index + 1) * 1000 - 50);

    const events = await stack.history(order.id);
    const policies = events.flatMap((event) => event.activityTaskScheduledEventAttributes?.retryPolicy ?? []);
    const inMs = policies.map((policy) => [
      policy.maximumAttempts,
      tsToMs(policy.initialInterval),
      policy.backoffCoefficient,
      tsToMs(policy.maximumInterval),
    ]);
    expect(inMs).toEqual([[4, 1000, 2, 3000]]);
    expect(timersIn(events)).toEqual([]);
  });

  test.each([
    ['simpler-webhook', 1000, undefined, 7],
    ['opentiendas', 20_000, undefined, 5],
    ['tokencashflow', 100_000, undefined, 10],
    ['tokencashflow', 100_000, 12, 12],
    ['standard', 100_000, undefined, 10],
  ])(
    '%s, %d times as fast and with maxAttempts %s, makes %d attempts on its timers',
    async (name, factor, maxAttempts, attempts) => {
      const receiver = await startReceiver(() => (name === 'standard' ? 500 : 410));
      const policy = scaled(name, factor);
      const { id } = await stack.client.send({ url: receiver.url, payload: {}, policy, maxAttempts });
      expect(await stack.client.result(id)).toMatchObject({
        status: 'permanently_failed',
        reason: 'exhausted',
        attemptCount: attempts,
      });
      expect(receiver.requests).toHaveLength(attempts);

      const waits = baseWaitsMs(policy.backoff, attempts);
      const timers = timersIn(await stack.history(id));
      const gaps = gapsBetween(receiver.requests);
      for (const [index, wait] of waits.entries()) {
        const timer = timers.find(({ summary }) => summary.startsWith(`wait before attempt ${index + 2},`));
        expect(Math.abs(timer.ms - wait)).toBeLessThanOrEqual(wait * BUILT_IN_POLICIES[name].jitter + 0.5);
        expect(gaps[index]).toBeGreaterThanOrEqual(timer.ms - 2);
      }
      expect(timers.at(-1).summary).toBe('permanently failed: open for a retry signal');
    },
  );

  test.each([
    ['simpler-webhook', 900, 1100, 2],
    ['opentiendas', 10_000, 10_000, 1],
    ['tokencashflow', 30_000, 30_000, 2],
    ['standard', 4500, 5500, 2],
  ])("%s's first timer is from %d to %d ms, before attempt %d", async (policy, least, most, attempt) => {
    const receiver = await startReceiver(() => 500);
    const id = await stack.send({ url: receiver.url, policy });
    const { ms, summary } = await firstTimer(id);
    expect(summary).toBe(
      attempt === 1 ? 'wait before attempt 1' : 'wait before attempt 2, after `The receiver answered 500.`',
    );
    expect(ms).toBeGreaterThanOrEqual(least);
    expect(ms).toBeLessThanOrEqual(most);
    await stack.client.cancel(id);
  });

  test('Retry-After lengthens a wait under standard, and the record shows the attempts to come', async () => {
    const receiver = await startReceiver(() => ({ status: 429, headers: { 'retry-after': '7200' } }));
    const id = await stack.send({ url: receiver.url, maxAttempts: 3 });
    expect((await firstTimer(id)).ms).toBe(7_200_000);
    const { attempts, nextAttemptAt, upcoming } = await stack.read(id);
    const due = Date.parse(attempts[0].startedAt) + attempts[0].durationMs + 7_200_000;
    expect(Date.parse(nextAttemptAt)).toBe(due);
    expect(upcoming).toEqual([
      { number: 2, at: nextAttemptAt },
      { number: 3, at: new Date(due + 300_000).toISOString() },
    ]);
  });

  test('a policy that is named at the worker works through the SDK, which does not know it', async () => {
    const receiver = await startReceiver(() => 500);
    const { id } = await stack.client.send({ url: receiver.url, payload: {}, policy: 'house' });
    expect(await stack.client.result(id)).toMatchObject({ policy: 'house', attemptCount: 2, reason: 'exhausted' });
  });

  test('nothing is sent before deliverAt', async () => {
    const receiver = await startReceiver();
    const deliverAt = fromNow(1500);
    const { attempts } = await stack.reaches(await stack.send({ url: receiver.url, deliverAt }), 'success');
    expect(Date.parse(attempts[0].startedAt)).toBeGreaterThanOrEqual(Date.parse(deliverAt));
  });

  test.each([
    ['a waiting webhook', 'send', { policy: PATIENT }],
    ['a permanently failed webhook', 'send', { maxAttempts: 1 }],
    ['a submission between attempts', 'submit', { maxAttempts: 100 }],
    ['a permanently failed submission', 'submit', { maxAttempts: 1 }],
  ])('%s is cancelled at expiresAt', async (_name, method, extras) => {
    const receiver = await startReceiver(() => 500);
    const expiresAt = fromNow(2500);
    const { id } = await stack.client[method]({ url: receiver.url, payload: {}, expiresAt, ...extras });
    const record = await stack.reaches(id, 'cancelled');
    expect(record).toMatchObject({ reason: 'expired', attemptCount: receiver.requests.length });
    expect(Date.parse(record.updatedAt)).toBeGreaterThanOrEqual(Date.parse(expiresAt));
  });

  test('a webhook that has expired is never sent, until somebody retries it', async () => {
    const receiver = await startReceiver();
    const { id } = await stack.client.send({ url: receiver.url, payload: {}, expiresAt: fromNow(-1000) });
    expect(await stack.client.result(id)).toMatchObject({ status: 'cancelled', reason: 'expired' });
    expect(receiver.requests).toEqual([]);
    await stack.client.retry(id);
    expect(await stack.client.result(id)).toMatchObject({ status: 'success', expiresAt: null });
  });

  test("a submission's state shows its attempts while Temporal retries it, and waitMs returns that state", async () => {
    const receiver = await startReceiver(() => 500);
    const policy = { backoff: { type: 'exponential', initialMs: 3_600_000, factor: 1, maxMs: 3_600_000 } };
    const { id, status } = await stack.client.submit({ url: receiver.url, payload: {}, policy }, { waitMs: 50 });
    expect(['pending', 'failed']).toContain(status);
    await until(async () => (await stack.client.status(id)).status === 'failed');
    expect(await stack.client.result(id, { waitMs: 10 })).toMatchObject({
      attemptCount: 1,
      lastError: 'The receiver answered 500.',
    });
  });
});

describe.concurrent('in Temporal', () => {
  test('a first attempt that succeeds takes one workflow task', async () => {
    const receiver = await startReceiver();
    const { id } = await stack.worker.client.send({ url: receiver.url, payload: {} });
    await stack.temporal.workflow.getHandle(id).result();
    const events = await stack.history(id);
    expect(events.filter((event) => event.workflowTaskScheduledEventAttributes)).toHaveLength(1);
    expect(events.filter((event) => event.markerRecordedEventAttributes).map(summaryOf)).toEqual([
      'admit',
      'attempt 1 of 10',
    ]);
    expect(events).toHaveLength(8);
  });

  test('a run says what goes where, its last error and how to re-drive it, and is found by its attributes', async () => {
    const receiver = await startReceiver(inTurn(502));
    const { id: endpointId, account } = await stack.createEndpoint({
      url: `${receiver.url}/hooks?token=abc`,
      policy: 'house',
    });
    const id = await stack.send({ endpointId, eventType: 'order.paid` **x**' });
    await stack.client.result(id);
    const events = await stack.history(id);
    expect(summaryOf(events[0])).toBe(`Webhook \`order.paid  **x**\` to endpoint \`${endpointId}\``);
    expect(events.filter((event) => event.activityTaskScheduledEventAttributes).map(summaryOf)).toEqual([
      'attempt 2 of 2',
    ]);

    const { currentDetails, definition } = await stack.temporal.workflow
      .getHandle(id)
      .query('__temporal_workflow_metadata');
    expect(currentDetails).toContain(`to \`${receiver.url}/hooks\``);
    expect(currentDetails).toContain('Last error: `The receiver answered 502.`');
    expect(currentDetails).toContain(`temporal workflow signal -w ${id} --name retry`);
    expect(definition.signalDefinitions.map(({ name }) => name)).toEqual(expect.arrayContaining(['retry', 'cancel']));

    const query = `DeliveryStatus='permanently_failed' AND DeliveryPolicy='house' AND DeliveryAccount='${account}' AND DeliveryEndpoint='${endpointId}'`;
    expect(await until(async () => (await stack.temporal.workflow.count(query)).count)).toBe(1);
  });

  test('notify to a workflow that is not there harms nothing', async () => {
    const receiver = await startReceiver(() => ORDER);
    const order = await stack.client.submit({
      url: receiver.url,
      payload: {},
      notify: { workflowId: 'gone', signal: 'settled' },
    });
    expect(order.status).toBe('success');
  });
});
