import { setTimeout } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { GATHER_MS } from '../src/core/alert-watch';
import { ORDER, startReceiver } from './support/receiver';
import { DELIVERIES, ENDPOINTS } from './support/rest';
import { startStack } from './support/stack';
import { until } from './support/until';

async function withOperator(answer, check) {
  const stack = await startStack({ failingAfterMs: 2000 });
  const operator = await startReceiver(() => answer);
  await stack.createEndpoint({ account: '_operator', url: operator.url, maxAttempts: 1 });
  const alerts = (type) =>
    operator.requests
      .map(({ body }) => JSON.parse(body))
      .filter((alert) => alert.type === type)
      .map(({ data }) => data);
  await check(stack, alerts, operator);
  await stack.stop();
}

describe.concurrent('the operator', () => {
  test('hears once that an endpoint is failing, of its failures gathered, and once that it has recovered', () =>
    withOperator(200, async (stack, alerts) => {
      const receiver = await startReceiver(() => 500);
      const { id: endpointId, account } = await stack.createEndpoint({ url: receiver.url, maxAttempts: 1 });
      const send = (count) =>
        Promise.all(Array.from({ length: count }, async () => stack.client.result(await stack.send({ endpointId }))));
      const failingSince = async () => (await stack.api('GET', `${ENDPOINTS}/${endpointId}`)).body.failingSince;

      const [first] = await send(1);
      await until(() => alerts('delivery.permanently_failed').length);
      expect(alerts('delivery.permanently_failed')).toEqual([
        { endpointId, account, url: receiver.url, count: 1, byReason: { exhausted: 1 }, deliveryIds: [first.id] },
      ]);
      await until(failingSince);

      await send(40);
      // A report leaves out the failures of the last second.
      await setTimeout(1100);
      receiver.behaviour = () => 200;
      await send(1);
      await until(async () => alerts('endpoint.recovered').length && !(await failingSince()));
      const reported = () => alerts('delivery.permanently_failed').reduce((sum, { count }) => sum + count, 0);
      await until(() => reported() === 41);
      expect(alerts('endpoint.failing')).toMatchObject([{ endpointId, account }]);
      expect(alerts('endpoint.recovered')).toMatchObject([{ endpointId }]);
      expect(alerts('delivery.permanently_failed').length).toBeLessThanOrEqual(3);
    }));

  test('hears of each submission that settles, and of a deactivation with its cause', () =>
    withOperator(200, async (stack, alerts) => {
      const receiver = await startReceiver(({ path }) => (path === '/gone' ? 410 : ORDER));
      const order = await stack.client.submit({ url: receiver.url, payload: {} });
      const gone = await stack.createEndpoint({ url: `${receiver.url}/gone` });
      await stack.client.result(await stack.send({ endpointId: gone.id }));
      await stack.api('PATCH', `${ENDPOINTS}/${gone.id}`, { active: false });
      await until(() => alerts('submission.settled').length && alerts('delivery.permanently_failed').length);
      expect(alerts('submission.settled')).toEqual([order]);
      expect(alerts('endpoint.deactivated')).toEqual([
        { endpointId: gone.id, account: gone.account, url: gone.url, cause: 'gone' },
      ]);
    }));

  test.each([500, 410])('gets no alert about an alert that is answered %d', (answer) =>
    withOperator(answer, async (stack, _alerts, operator) => {
      await stack.client.submit({ url: (await startReceiver(() => ORDER)).url, payload: {} });
      await stack.reaches((await until(() => operator.requests[0])).id, 'permanently_failed');
      await setTimeout(GATHER_MS + 2000);
      expect((await stack.api('GET', `${DELIVERIES}?account=_operator`)).body.data).toHaveLength(1);
    }),
  );
});
