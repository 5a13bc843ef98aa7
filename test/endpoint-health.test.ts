import { setTimeout } from 'node:timers/promises';
import { describe, expect, inject, test } from 'vitest';
import { BUILT_IN_POLICIES } from '../src';
import { createDatabase } from './support/postgres';
import { ORDER, startReceiver } from './support/receiver';
import { DELIVERIES, ENDPOINTS } from './support/rest';
import { PATIENT, startStack, useStack } from './support/stack';
import { until } from './support/until';

const FAILING_AFTER_MS = 1000;

test('standard and svix deactivate after 5 days, and the policies of vendors never do', () => {
  const disabling = Object.entries(BUILT_IN_POLICIES).flatMap(([name, policy]) =>
    policy.disableAfterMs ? [[name, policy.disableAfterMs]] : [],
  );
  expect(Object.fromEntries(disabling)).toEqual({ standard: 432_000_000, svix: 432_000_000 });
});

describe.each(['SQLite', 'PostgreSQL'])("an endpoint's health on %s", (engine) => {
  const stack = useStack(async () => ({
    failingAfterMs: FAILING_AFTER_MS,
    ...(engine === 'PostgreSQL' && { databaseUrl: await createDatabase(inject('postgresUrl')) }),
  }));
  const read = async (id) => (await stack.api('GET', `${ENDPOINTS}/${id}`)).body;
  const deliver = async (request) => stack.client.result(await stack.send(request));
  /** Returns once the worker has reviewed what is in the log now, and has found the time for failing passed. */
  async function reviewed() {
    const { id } = await stack.createEndpoint({ url: (await startReceiver(() => 500)).url, maxAttempts: 1 });
    await deliver({ endpointId: id });
    await until(async () => (await read(id)).failingSince);
  }

  test.concurrent('is failing, with one alert, though it is quiet and nothing has failed for good', async () => {
    const alerts = await stack.watchAlerts();
    const receiver = await startReceiver(() => 500);
    const { id: endpointId, account } = await stack.createEndpoint({ url: receiver.url, policy: PATIENT });
    const about = (type) => alerts(type).filter((data) => data.endpointId === endpointId);
    const { id, updatedAt: failingSince } = await stack.reaches(await stack.send({ endpointId }), 'failed');
    await until(async () => about('endpoint.failing').length && (await read(endpointId)).failingSince);
    expect((await read(endpointId)).failingSince).toBe(failingSince);

    receiver.behaviour = () => 200;
    await stack.client.retry(id);
    await until(async () => about('endpoint.recovered').length && !(await read(endpointId)).failingSince);
    const data = { endpointId, account, url: receiver.url, failingSince };
    expect([about('endpoint.failing'), about('endpoint.recovered')]).toEqual([[data], [data]]);
  });

  test.concurrent('is not failing for a failed test or a declined order', async () => {
    const endpoint = await stack.createEndpoint({ url: (await startReceiver(() => 422)).url });
    await stack.client.submit({ endpointId: endpoint.id, payload: {} });
    await stack.client.result((await stack.api('POST', `${ENDPOINTS}/${endpoint.id}/test`)).body.id);
    await reviewed();
    expect((await read(endpoint.id)).failingSince).toBeNull();
  });

  test.concurrent('spares it if it has taken an order in that time, or if its policy has no disableAfterMs', async () => {
    const { url } = await startReceiver(({ id }) => (id.startsWith('sub_') ? ORDER : 500));
    const [ordering, exact] = await Promise.all(
      [{ disableAfterMs: 500 }, 'tokencashflow'].map((policy) => stack.createEndpoint({ url, policy, maxAttempts: 1 })),
    );
    const failBoth = () => Promise.all([ordering, exact].map(({ id }) => deliver({ endpointId: id })));
    await failBoth();
    await setTimeout(600);
    await stack.client.submit({ endpointId: ordering.id, payload: {} });
    await failBoth();
    await reviewed();
    await reviewed();
    expect([(await read(ordering.id)).active, (await read(exact.id)).active]).toEqual([true, true]);
  });

  test.concurrent('deactivates it after disableAfterMs; once it is active, one action sends what it missed', async () => {
    const alerts = await stack.watchAlerts();
    const receiver = await startReceiver(({ body }) => (body === 'ok' ? 200 : 500));
    const { id: endpointId, account } = await stack.createEndpoint({
      url: receiver.url,
      policy: { ...PATIENT, disableAfterMs: 500 },
    });
    const path = `${ENDPOINTS}/${endpointId}`;
    const beforeTheOutage = await deliver({ endpointId, maxAttempts: 1 });
    await deliver({ endpointId, body: 'ok' });
    const missed = [(await stack.reaches(await stack.send({ endpointId }), 'failed')).id];
    await setTimeout(600);
    missed.push((await deliver({ endpointId })).id);
    missed.push((await stack.client.publish({ account, eventType: 'paid', payload: {} })).deliveries[0].id);
    for (const id of missed) expect((await stack.client.result(id)).reason).toBe('endpoint_inactive');
    expect(await read(endpointId)).toMatchObject({ active: false, deactivation: { cause: 'failing' } });
    await until(() =>
      alerts('endpoint.deactivated').some((data) => data.endpointId === endpointId && data.cause === 'failing'),
    );
    const [last] = (await stack.api('GET', `/v1/audit?target=${endpointId}`)).body.data;
    expect(last).toMatchObject({ actor: 'postrider', action: 'endpoint.deactivate' });
    expect((await stack.api('POST', `${path}/recover`)).body.code).toBe('invalid_state');

    await stack.api('PATCH', path, { active: true });
    missed.push((await deliver({ endpointId, maxAttempts: 1 })).id);
    await reviewed();
    expect((await read(endpointId)).active).toBe(true);
    receiver.behaviour = () => 200;
    expect((await stack.cli(['endpoints', 'recover', endpointId])).stdout).toContain('4 of 4 retried');
    for (const id of missed) await stack.reaches(id, 'success');
    expect((await stack.api('GET', `${DELIVERIES}/${beforeTheOutage.id}`)).body.status).toBe('permanently_failed');
    expect((await stack.api('POST', `${path}/recover`)).body).toEqual({ jobId: null, matched: 0 });
  });
});

test('a failure that reaches the log after a later success begins no run of failures', async () => {
  const stack = await startStack();
  const receiver = await startReceiver(({ body }) => (body === 'ok' ? 200 : 500));
  const { id: endpointId } = await stack.createEndpoint({ url: receiver.url, maxAttempts: 1 });
  const failed = await stack.reaches(await stack.send({ endpointId }), 'permanently_failed');
  await stack.reaches(await stack.send({ endpointId, body: 'ok' }), 'success');
  await stack.store.log.addMissingAttempt(failed, { ...failed.attempts[0], number: 2 });
  expect(await stack.store.health.due('failing', Date.now())).toEqual([]);
  await stack.stop();
});
