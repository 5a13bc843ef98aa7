import { describe, expect, test } from 'vitest';
import { startReceiver } from './support/receiver';
import { DELIVERIES } from './support/rest';
import { PATIENT, startStack, useStack } from './support/stack';
import { until } from './support/until';

const shared = useStack();

/** An endpoint whose receiver was down for `count` webhooks, and is up again. */
async function afterOutage(stack, count) {
  const receiver = await startReceiver(() => 503);
  const { id: endpointId } = await stack.createEndpoint({ url: receiver.url, policy: PATIENT });
  const ids = [];
  // A third are still waiting, a third are held open, and a third have closed as failed.
  const variants = [{}, { maxAttempts: 1 }, { policy: { maxAttempts: 1, holdFailedMs: 0 } }];
  for (let n = 0; n < count; n++) ids.push(await stack.send({ endpointId, ...variants[n % 3] }));
  for (const [n, id] of ids.entries()) await stack.reaches(id, n % 3 ? 'permanently_failed' : 'failed');
  receiver.behaviour = () => 200;
  receiver.requests.length = 0;
  return { receiver, endpointId, ids };
}

const start = async (stack, filter) => (await stack.api('POST', `${DELIVERIES}/retry`, filter)).body;
const readJob = async (stack, id) => (await stack.api('GET', `/v1/jobs/${id}`)).body;

describe.concurrent('a bulk retry', () => {
  test('is counted first, and with one command recovers what failed and nothing else', async () => {
    const { receiver, endpointId, ids } = await afterOutage(shared, 9);
    const delivered = await shared.send({ endpointId });
    const order = await shared.client.submit({ endpointId, payload: {} });
    await shared.client.result(delivered);
    await shared.api('POST', `${DELIVERIES}/${ids.pop()}/cancel`);
    await until(async () => (await start(shared, { endpointId, dryRun: true })).matched === 8);
    expect((await shared.cli(['deliveries', 'retry', '--endpoint', endpointId, '--dry-run'])).stdout).toBe(
      '8 would be retried.\n',
    );

    const { code, stdout, stderr } = await shared.cli([
      'deliveries',
      'retry',
      '--endpoint',
      endpointId,
      '--since',
      '20h',
    ]);
    expect({ code, stdout }).toEqual({ code: 0, stdout: expect.stringContaining('completed: 8 of 8 retried') });
    expect(stderr).toContain(`[${'#'.repeat(30)}] 8 of 8`);
    for (const id of ids) await shared.reaches(id, 'success', 2);
    expect(receiver.requests.map(({ id }) => id).sort()).toEqual([...ids, delivered, order.id].sort());
  });

  test('goes oldest first at its pace, and passes over what succeeds before its turn', async () => {
    const { receiver, endpointId, ids } = await afterOutage(shared, 5);
    const { jobId, matched } = await start(shared, { endpointId, ratePerSecond: 1 });
    await shared.client.retry(ids[4]);
    await until(async () => (await readJob(shared, jobId)).status === 'completed');
    const records = await Promise.all(ids.map((id) => shared.reaches(id, 'success', 2)));
    expect(matched).toBe(5);
    expect(receiver.requests).toHaveLength(5);
    const { startTime } = await shared.temporal.workflow.getHandle(jobId).describe();
    for (const [n, { attempts }] of records.slice(0, 4).entries()) {
      expect(Date.parse(attempts[1].startedAt) - startTime.getTime()).toBeGreaterThanOrEqual(n * 1000);
    }
  });

  test('does not resend a success that came between its reading and its signal', async () => {
    const receiver = await startReceiver();
    const id = await shared.send({ url: receiver.url });
    const state = await shared.client.result(id);
    await shared.worker.admin.services.runs.retry(state, { ifRound: 1, ifStatus: ['failed', 'permanently_failed'] });
    expect(await shared.client.result(id)).toEqual(state);
    expect(receiver.requests).toHaveLength(1);
  });

  test('can be stopped', async () => {
    const { endpointId } = await afterOutage(shared, 30);
    const { jobId } = await start(shared, { endpointId, ratePerSecond: 1 });
    expect((await shared.api('DELETE', `/v1/jobs/${jobId}`)).body.status).toBe('stopped');
    const { retried } = await shared.temporal.workflow.getHandle(jobId).result();
    expect(await readJob(shared, jobId)).toMatchObject({
      id: jobId,
      type: 'bulkRetry',
      status: 'stopped',
      account: null,
      matched: 30,
      retried,
    });
    expect(retried).toBeLessThan(30);
    await until(async () => (await start(shared, { endpointId, dryRun: true })).matched === 30 - retried);
  });

  test('finishes across a restart of the worker', async () => {
    const first = await startStack({ shutdownGraceMs: 30_000 });
    const { receiver, endpointId, ids } = await afterOutage(first, 12);
    const { jobId } = await start(first, { endpointId, ratePerSecond: 3 });
    await until(() => receiver.requests.length > 0);
    await first.stop();

    const second = await startStack({ taskQueue: first.taskQueue, databaseUrl: first.databaseUrl });
    for (const id of ids) await second.reaches(id, 'success', 2);
    expect(await second.temporal.workflow.getHandle(jobId).result()).toMatchObject({
      status: 'completed',
      retried: 12,
    });
    expect(receiver.requests).toHaveLength(12);
    await second.stop();
  });
});
