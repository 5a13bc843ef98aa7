import { once } from 'node:events';
import { createServer } from 'node:http';
import { createServer as createHttp2Server } from 'node:http2';
import { describe, expect, inject, test } from 'vitest';
import { connect } from '../src/client';
import { ROOT, startProcess } from './support/processes';
import { startReceiver } from './support/receiver';
import { DELIVERIES } from './support/rest';
import { PATIENT, startStack } from './support/stack';
import { startTestTemporal } from './support/temporal';
import { until } from './support/until';

const request = { url: 'http://127.0.0.1:1/', payload: {}, deliverAt: '2100-01-01T00:00:00Z' };

async function portOf(server) {
  await once(server.listen(0, '127.0.0.1').unref(), 'listening');
  return server.address().port;
}

describe.concurrent('when Temporal does not take a call, the error names', () => {
  test('throttling, through the SDK and through REST', async () => {
    const temporal = await startTestTemporal({ 'frontend.namespaceRPS': 10 });
    const stack = await startStack({ address: temporal.address });
    const senders = [
      () => stack.client.send(request).catch((error) => error),
      async () => (await stack.api('POST', DELIVERIES, request)).body,
    ];
    const flood = async (send) => {
      const failures = (await Promise.all(Array.from({ length: 200 }, send))).filter(({ id }) => !id);
      for (const { code } of failures) expect(code).toBe('temporal_unavailable');
      return failures.some(({ message, detail }) => /is running, but is throttling/.test(message ?? detail));
    };
    await Promise.all(senders.map((send) => until(() => flood(send))));
    await stack.stopWorker();
    await temporal.stop();
  });

  test('a wrong namespace', async () => {
    const client = await connect({ address: inject('temporalAddress'), namespace: 'nowhere' });
    for (const call of [() => client.send(request), () => client.status('msg_1'), () => client.cancel('msg_1')])
      await expect(call()).rejects.toMatchObject({
        code: 'invalid_settings',
        message: expect.stringMatching(/"nowhere".*TEMPORAL_NAMESPACE/),
      });
    await client.close();
  });

  test.each([7, 16])('credentials that were refused with gRPC status %d', async (status) => {
    const server = createHttp2Server().on('stream', (stream) =>
      stream.respond({ 'content-type': 'application/grpc', 'grpc-status': status }, { endStream: true }),
    );
    await expect(connect({ address: `127.0.0.1:${await portOf(server)}` })).rejects.toMatchObject({
      code: 'invalid_settings',
      message: expect.stringContaining('TEMPORAL_API_KEY'),
    });
  });

  test('throttling, and leaves no retry behind that would crash a program which then closes its client', async () => {
    const server = createHttp2Server().on('stream', (stream, { ':path': path }) => {
      const status = path.endsWith('GetSystemInfo') ? 12 : 8;
      stream.respond({ 'content-type': 'application/grpc', 'grpc-status': status }, { endStream: true });
    });
    const script = `require('postrider/client').connect({ address: '127.0.0.1:${await portOf(server)}' }).then((client) =>
      client.send(${JSON.stringify(request)}).catch((error) => console.log(error.message)).finally(client.close.bind(client)))`;
    const ended = await startProcess(process.execPath, ['-e', script], { cwd: ROOT }).exited;
    expect(ended).toEqual({ code: 0, stdout: expect.stringContaining('is throttling'), stderr: '' });
  });

  test('a proxy that refuses its port', async () => {
    const proxy = createServer().on('connect', (_, socket) => socket.end('HTTP/1.1 403 Forbidden\r\n\r\n'));
    const script = `require('postrider/client').connect({ address: '${inject('temporalAddress')}' })
      .catch((error) => console.log(error.code, error.message)).then(() => process.exit())`;
    const unset = { grpc_proxy: undefined, https_proxy: undefined, no_proxy: undefined, no_grpc_proxy: undefined };
    const env = { ...unset, http_proxy: `http://me:proxy-password@127.0.0.1:${await portOf(proxy)}` };
    const { stdout } = await startProcess(process.execPath, ['-e', script], { cwd: ROOT, env }).exited;
    expect(stdout).toMatch(/^temporal_unavailable .*http_proxy.*no_proxy/);
    expect(stdout).not.toContain('proxy-password');
  });
});

test('a workflow that is paused in Temporal is open: it can be read, is not marked terminated, and goes on', async () => {
  const temporal = await startTestTemporal({ 'frontend.WorkflowPauseEnabled': true });
  const stack = await startStack({ address: temporal.address });
  const receiver = await startReceiver(() => 500);
  const id = await stack.send({ url: receiver.url, policy: PATIENT, reference: 'paused' });
  const others = await Promise.all(Array.from({ length: 20 }, () => stack.send({ url: receiver.url, maxAttempts: 1 })));
  await Promise.all([stack.reaches(id, 'failed'), ...others.map((other) => stack.client.result(other))]);
  const filter = { status: 'permanently_failed', ratePerSecond: 1 };
  const { jobId } = (await stack.api('POST', `${DELIVERIES}/retry`, filter)).body;
  const about = (workflowId) => ({
    namespace: 'default',
    workflowId,
    requestId: crypto.randomUUID(),
    identity: 'test',
  });
  for (const each of [jobId, id]) await stack.temporal.workflowService.pauseWorkflowExecution(about(each));

  await stack.maintain(id);
  expect(await stack.client.status(id)).toMatchObject({ status: 'failed', attemptCount: 1 });
  expect(await stack.client.result(id, { waitMs: 200 })).toMatchObject({ status: 'failed' });
  expect((await stack.api('GET', '/v1/jobs')).body.data).toMatchObject([{ id: jobId, status: 'running', matched: 20 }]);

  receiver.behaviour = () => 200;
  await stack.client.retry(id);
  await stack.temporal.workflowService.unpauseWorkflowExecution(about(id));
  await until(async () => (await stack.client.status(id)).status === 'success');
  await stack.stop();
  await temporal.stop();
});
