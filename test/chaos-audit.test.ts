import { expect, test } from 'vitest';
import { faultsOf, outOfOrder } from '../bench/chaos/audit';
import { startFlakyReceiver } from '../bench/chaos/flaky-receiver';
import { toIso } from '../src/core/time';
import { until } from './support/until';

const STATUS_CODES = { accept: 200, omit_id: 200, redirect: 303, gateway_timeout: 504, unavailable: 503, refuse: 422 };
/** Requests come a minute apart, and each is answered after 100 ms. */
const timeOf = (index) => (index + 1) * 60_000;
const ANSWERED_AT = timeOf(0) + 100;

const outage = (part, killedAt, downMs = 3000) => ({ part, killedAt, upAt: killedAt + downMs });
const retried = (askedAt, confirmedAt = askedAt + 10) => ({ retry: { askedAt, confirmedAt } });
const REFUSED = { status: 'permanently_failed', reason: 'rejected' };
const DOUBTED = { mayHaveArrived: true };

/** An order whose log has every request. Each is a reply, or an arrival with `missed`: why the log has no answer. */
function audit(requests, { outages = [], retry, ...record } = {}) {
  const all = requests.map((request, index) => ({
    at: timeOf(index),
    body: '{}',
    answeredAt: timeOf(index) + 100,
    wasLastOnConnection: false,
    ...(typeof request === 'string' ? { reply: request } : request),
  }));
  const attempts = all.map(({ at, reply, missed }, index) => ({
    round: 1 + Math.floor(index / 4),
    number: 1 + (index % 4),
    startedAt: toIso(at - 5),
    durationMs: 110,
    statusCode: missed ? null : STATUS_CODES[reply],
    error: missed ? { code: missed } : null,
  }));
  const updatedAt = toIso(timeOf(all.length - 1) + 105);
  const state = { kind: 'submission', status: 'success', round: 1, maxAttempts: 4, mayHaveArrived: false, updatedAt };
  return faultsOf({
    accepted: { id: 'sub_1', body: '{}', wasAskedToCancel: record.status === 'cancelled', retry },
    record: { ...state, body: '{}', attempts, ...record },
    arrivals: all.filter(({ reply }) => reply),
    outages,
  });
}

const LOST = { reply: 'accept', missed: 'interrupted' };
const KILLED = { outages: [outage('worker', ANSWERED_AT + 20)] };

test.each([
  ['a success', ['accept', 'accept'], {}],
  ['a success and a retry', ['accept', 'accept'], retried(ANSWERED_AT + 500)],
  ['a 200 without an id', ['omit_id', 'accept'], {}],
  ['a redirect', ['redirect', 'accept'], {}],
  ['a refusal', ['refuse', 'accept'], { mayHaveArrived: false }],
  ['a 200 without an id, by a retry from before it', ['omit_id', 'accept'], retried(ANSWERED_AT - 50)],
  ['a redirect, by a retry from before it', ['redirect', 'accept'], retried(ANSWERED_AT - 50)],
  ['a refusal, before anyone asked', ['refuse', 'accept'], { ...retried(timeOf(1) + 1), mayHaveArrived: false }],
  ['two refusals and one retry', ['refuse', 'refuse', 'accept'], { ...retried(ANSWERED_AT), mayHaveArrived: false }],
  ['an answer that only the log calls lost', [LOST, 'accept'], {}],
  ['an answer that only the log calls late', [{ reply: 'accept', missed: 'timeout' }, 'accept'], {}],
  ['an answer that the log has, and a kill', ['omit_id', 'accept'], KILLED],
  ['an answer long before a kill', [LOST, 'accept'], { outages: [outage('worker', ANSWERED_AT + 30_000)] }],
  ['an answer long after a kill', [LOST, 'accept'], { outages: [outage('worker', ANSWERED_AT - 30_000)] }],
  ['an answer while only Temporal was away', [LOST, 'accept'], { outages: [outage('temporal', timeOf(0))] }],
  ['an answer while only the database was away', [LOST, 'accept'], { outages: [outage('postgres', timeOf(0))] }],
])('a repost that the log recorded is a fault after %s', (_name, requests, facts) => {
  expect(audit(requests, { ...DOUBTED, ...facts })).toEqual(['postedAfterEnd']);
});

test.each([
  ['a 503 and a 504', ['unavailable', 'gateway_timeout', 'accept'], {}],
  ['an answer that never went out', [{ reply: 'accept', answeredAt: null, missed: 'timeout' }, 'accept'], {}],
  ['an answer left unread', [{ reply: 'accept', wasLastOnConnection: true, missed: 'timeout' }, 'accept'], {}],
  ['an answer that died with its sender', [LOST, 'accept'], KILLED],
  [
    'an answer that waited for the database until its sender died',
    [LOST, 'accept'],
    { outages: [outage('postgres', timeOf(0), 20_000), outage('api', timeOf(0) + 21_000)] },
  ],
  [
    'an answer that neither the database nor Temporal could take',
    [LOST, 'accept'],
    { outages: [outage('postgres', timeOf(0)), outage('temporal', timeOf(0) + 3500)] },
  ],
  ['a refusal and a retry from before it', ['refuse', 'accept'], { ...retried(timeOf(0)), mayHaveArrived: false }],
  ['a 200 without an id and a later retry', ['omit_id', 'accept'], retried(ANSWERED_AT + 500)],
  ['a redirect and a retry that may have landed later', ['redirect', 'accept'], retried(timeOf(0), null)],
])('a repost is no fault after %s', (_name, requests, facts) => {
  expect(audit(requests, { ...DOUBTED, ...facts })).toEqual([]);
});

test('a request after a recorded cancel is a fault', () => {
  expect(audit(['unavailable'], { ...DOUBTED, status: 'cancelled', updatedAt: toIso(0) })).toEqual(['postedAfterEnd']);
});

test('a round that nobody asked for is a fault', () => {
  const requests = [...Array(4).fill('unavailable'), 'accept'];
  expect(audit(requests, DOUBTED)).toEqual(['overMaxAttempts']);
  expect(audit(requests, { ...DOUBTED, ...retried(timeOf(3) + 500) })).toEqual([]);
});

test('a success that the log does not show is a fault', () => {
  expect(audit(['accept'], { ...DOUBTED, status: 'cancelled' })).toEqual(['logDisagrees']);
});

test.each([
  ['a success', ['accept'], {}, false],
  ['a refusal', ['refuse'], REFUSED, false],
  ['no request', [], { status: 'cancelled' }, false],
  ['a 200 without an id', ['omit_id'], { ...REFUSED, reason: 'malformed_response' }, true],
  ['a redirect', ['redirect'], REFUSED, true],
  ['a 504 and a refusal', ['gateway_timeout', 'refuse'], REFUSED, true],
  ['a 503 and a success', ['unavailable', 'accept'], {}, true],
  ['a reset', [{ reply: 'reset', answeredAt: null, missed: 'reset' }], { status: 'cancelled' }, true],
])('mayHaveArrived has one right value after %s', (_name, requests, facts, mayHaveArrived) => {
  expect(audit(requests, { ...facts, mayHaveArrived })).toEqual([]);
  expect(audit(requests, { ...facts, mayHaveArrived: !mayHaveArrived })).toEqual(['logDisagrees']);
});

test('a doubt about a request that never came needs a crash to explain it', () => {
  const requests = [{ missed: 'interrupted' }, 'refuse'];
  expect(audit(requests, { ...REFUSED, ...DOUBTED, ...KILLED })).toEqual([]);
  expect(audit(requests, { ...REFUSED, ...DOUBTED })).toEqual(['logDisagrees']);
});

test('the receiver notes what it answered, and whether that went out', async () => {
  const receiver = await startFlakyReceiver(1);
  const post = async (_, index) => {
    const id = `sub_${index}`;
    const giveUp = new AbortController();
    const request = { method: 'POST', headers: { 'webhook-id': id }, body: id, signal: giveUp.signal };
    const answer = fetch(receiver.url, { ...request, redirect: 'manual' }).catch(() => undefined);
    const [arrival] = await until(() => receiver.arrivals.get(id));
    if (arrival.reply === 'ignore') giveUp.abort();
    const status = (await answer)?.status;
    await until(() => (status ? arrival.answeredAt !== null : arrival.wasLastOnConnection));
    expect([status, arrival.answeredAt !== null]).toEqual([STATUS_CODES[arrival.reply], status !== undefined]);
    return arrival.reply;
  };
  const replies = await Promise.all(Array.from({ length: 150 }, post)).finally(receiver.close);
  expect(new Set(replies)).toEqual(new Set([...Object.keys(STATUS_CODES), 'reset', 'ignore']));
});

test('a request that comes before the last of an earlier delivery of its key is out of order', () => {
  const accepted = ['first', 'second', 'other', 'retried'].map((id) => ({ id, sequence: id === 'other' ? 'b' : 'a' }));
  const arrivalsAt = (times) => new Map(accepted.map(({ id }, n) => [id, times[n].map((at) => ({ at }))]));
  expect(outOfOrder(accepted, arrivalsAt([[1, 3], [4], [2], [5]]))).toEqual([]);
  expect(outOfOrder(accepted, arrivalsAt([[1, 4], [3], [2], [5]]))).toEqual(['second']);
  accepted[0].retry = { askedAt: 6 };
  expect(outOfOrder(accepted, arrivalsAt([[1, 7], [3], [2], [5]]))).toEqual([]);
});
