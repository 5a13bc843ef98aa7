import { randomUUID } from 'node:crypto';
import { describe, expect, test, vi } from 'vitest';
import { openDatabase } from '../src/store/store';
import { ORDER, startReceiver } from './support/receiver';
import { DELIVERIES, ENDPOINTS } from './support/rest';
import { startStack, useStack } from './support/stack';
import { until } from './support/until';

const stack = useStack();

describe.concurrent('whatever got an id has a row', () => {
  test("a send whose account is not its endpoint's fails with that reason and an alert", async () => {
    const [alerts, receiver] = await Promise.all([stack.watchAlerts(), startReceiver()]);
    const { id: endpointId } = await stack.createEndpoint({ url: receiver.url });
    const { id } = await stack.client.send({ endpointId, account: 'other', payload: {} });
    await until(() => alerts('delivery.permanently_failed').some(({ deliveryIds }) => deliveryIds.includes(id)));
    await stack.client.retry(id);
    expect(await stack.reaches(id, 'permanently_failed', 2)).toMatchObject({
      reason: 'account_mismatch',
      account: 'other',
      url: null,
    });
    expect(receiver.requests).toEqual([]);
  });

  test('a send whose policy this worker lacks waits, can be cancelled, and goes once a worker has it', async () => {
    const policies = { new: { maxAttempts: 2, idHeader: 'X-New' } };
    const updated = await startStack({ policies });
    const { taskQueue, databaseUrl } = updated;
    const receiver = await startReceiver();
    const send = async () => (await updated.client.send({ url: receiver.url, payload: {}, policy: 'new' })).id;
    await updated.client.result(await send());
    await updated.stopWorker();

    const outdated = await startStack({ taskQueue, databaseUrl });
    const [waiting, cancelled] = [await send(), await send()];
    const listed = async () => (await outdated.api('GET', `${DELIVERIES}?status=pending`)).body.data;
    await until(async () => (await listed()).length === 2);
    expect((await listed())[0]).toMatchObject({ policy: 'new', lastError: expect.stringContaining('"new"') });
    await outdated.client.cancel(cancelled);
    await outdated.reaches(cancelled, 'cancelled');
    await Promise.all([outdated.stop(), updated.stop()]);

    const next = await startStack({ taskQueue, databaseUrl, policies });
    expect(await next.reaches(waiting, 'success')).toMatchObject({ maxAttempts: 2, attemptCount: 1 });
    expect(receiver.requests.slice(1).map(({ headers }) => headers['x-new'])).toEqual([waiting]);
    await next.stop();
  });
});

describe.concurrent('nothing crosses accounts', () => {
  /** An endpoint of account A, which is deleted and whose id then goes to B, as release 0.1.0 allowed. */
  async function changingHands() {
    const endpointId = randomUUID();
    const receiver = await startReceiver(() => ORDER);
    const put = (account) =>
      stack.api('PUT', `${ENDPOINTS}/${endpointId}`, { account, url: `${receiver.url}/${account}` });
    await put('A');
    async function giveToB() {
      const { sql } = await openDatabase(stack.databaseUrl);
      await sql.schema.createTable('endpoint_owners').ifNotExists().addColumn('id', 'text').execute();
      await sql.deleteFrom('endpointOwners').where('id', '=', endpointId).execute();
      await sql.destroy();
      expect((await put('B')).status).toBe(201);
    }
    return { endpointId, receiver, giveToB, remove: () => stack.api('DELETE', `${ENDPOINTS}/${endpointId}`) };
  }

  test("by another account's old key", async () => {
    const { endpointId, remove, giveToB } = await changingHands();
    const submit = (account) =>
      stack.api('POST', '/v1/submissions', { endpointId, account, payload: {}, idempotencyKey: 'k' });
    expect((await submit('A')).body.account).toBe('A');
    await remove();
    await giveToB();
    expect(await submit()).toMatchObject({ status: 409, body: { code: 'idempotency_conflict' } });
  });

  test('by a retry of a send to a deleted endpoint', async () => {
    const { endpointId, receiver, remove, giveToB } = await changingHands();
    await remove();
    const { id } = await stack.client.send({ endpointId, payload: 'for A' });
    await stack.client.result(id);
    await giveToB();
    await stack.client.retry(id);
    expect(await stack.client.result(id)).toMatchObject({ account: 'A', reason: 'account_mismatch' });
    expect(receiver.requests).toEqual([]);
  });
});

test('a record has its attempts even if the log took the delivery while its run was being asked', async () => {
  const id = await stack.send({ url: (await startReceiver(() => 500)).url, maxAttempts: 1 });
  await stack.client.result(id);
  const read = stack.store.history.read.bind(stack.store.history);
  let isFirst = true;
  const spy = vi.spyOn(stack.store.history, 'read').mockImplementation(async (asked) => {
    if (asked !== id || !isFirst) return read(asked);
    isFirst = false;
    return undefined;
  });
  expect((await stack.read(id)).attempts).toMatchObject([{ statusCode: 500 }]);
  spy.mockRestore();
});
