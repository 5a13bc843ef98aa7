import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { describe, expect, inject, test } from 'vitest';
import { textIn } from './support/history';
import { ROOT, serviceSettings, startProcess, startService } from './support/processes';
import { inTurn, ORDER, startReceiver } from './support/receiver';
import { DELIVERIES, ENDPOINTS } from './support/rest';
import { scratchDirectory } from './support/scratch';
import { QUICK, startStack, useStack } from './support/stack';
import { until } from './support/until';

const newTrace = () => {
  const traceId = randomUUID().replaceAll('-', '');
  return { traceId, traceparent: `00-${traceId}-00f067aa0ba902b7-01` };
};

test.concurrent("a delivery's spans reach the collector under its sender's, after a restart and a re-drive too", async () => {
  const collector = await startReceiver(() => ({ body: '{}' }));
  const env = {
    ...serviceSettings(inject('temporalAddress'), join(scratchDirectory(), 'log.db'), randomUUID()),
    OTEL_EXPORTER_OTLP_ENDPOINT: collector.url,
    OTEL_EXPORTER_OTLP_PROTOCOL: 'http/json',
  };
  const receiver = await startReceiver(inTurn(500, 200));
  const { traceId, traceparent } = newTrace();
  let server = await startService('serve', env);
  const { id: endpointId } = (
    await server.api('POST', ENDPOINTS, { account: 'shop', url: `${receiver.url}/?private`, policy: QUICK })
  ).body;
  const { id } = (
    await server.api('POST', DELIVERIES, { endpointId, reference: 'r-1', payload: 'private' }, { traceparent })
  ).body;
  const succeeds = (round) =>
    until(async () => {
      const { body } = await server.api('GET', `${DELIVERIES}/${id}`);
      return body.status === 'success' && body.round === round;
    });
  await succeeds(1);
  const { stdout } = await server.stop();
  server = await startService('serve', { ...env, OTEL_SERVICE_NAME: 'hooks' });
  await server.api('POST', `${DELIVERIES}/${id}/retry`);
  await succeeds(2);
  await server.stop();

  expect(new Set(collector.requests.map(({ path }) => path))).toEqual(new Set(['/v1/traces']));
  expect(collector.requests.map(({ body }) => body).join()).not.toContain('private');
  const valuesOf = ({ attributes }) =>
    Object.fromEntries(attributes.map(({ key, value }) => [key, Object.values(value)[0]]));
  const spans = collector.requests
    .flatMap(({ body }) => JSON.parse(body).resourceSpans)
    .flatMap(({ resource, scopeSpans }) =>
      scopeSpans[0].spans.map((span) => ({ ...span, ...valuesOf(span), service: valuesOf(resource)['service.name'] })),
    );
  const send = spans.find(({ name }) => name === 'postrider.send');
  expect(send).toMatchObject({ traceId, parentSpanId: '00f067aa0ba902b7' });
  const attempts = spans.filter(({ name }) => name === 'postrider.attempt');
  const common = { traceId, parentSpanId: send.spanId, 'postrider.delivery.id': id, 'postrider.account': 'shop' };
  expect(attempts).toMatchObject([
    { ...common, 'http.response.status_code': 500, status: { code: 2 }, service: 'postrider' },
    { ...common, 'http.response.status_code': 200, 'postrider.attempt.number': 2 },
    { ...common, 'postrider.attempt.round': 2, service: 'hooks' },
  ]);
  expect(receiver.requests.map(({ headers }) => headers.traceparent)).toEqual(
    attempts.map(({ spanId }) => `00-${traceId}-${spanId}-01`),
  );
  const lines = stdout
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
  expect(lines.find(({ msg }) => msg === 'attempt')).toMatchObject({ id, traceId, account: 'shop', reference: 'r-1' });
});

describe.concurrent('with no exporter', () => {
  const stack = useStack();
  const tracesAt = async (receiver, count) => {
    await until(() => receiver.requests.length >= count);
    return receiver.requests.map(({ headers }) => headers.traceparent?.split('-')[1]);
  };

  test('a traceparent from REST reaches the receiver by every way of sending, and a replay', async () => {
    const receiver = await startReceiver(() => ORDER);
    const { traceId, traceparent } = newTrace();
    const { id: endpointId, account } = await stack.createEndpoint({ url: receiver.url });
    const [delivery, event] = [
      { endpointId, payload: {} },
      { account, eventType: 'paid', payload: {} },
    ];
    const bodies = {
      [DELIVERIES]: delivery,
      '/v1/submissions': delivery,
      '/v1/events': event,
      [`${DELIVERIES}/batch`]: { deliveries: [delivery] },
      '/v1/events/batch': { events: [event] },
    };
    for (const [path, body] of Object.entries(bodies)) await stack.api('POST', path, body, { traceparent });
    const late = await stack.createEndpoint({ account, url: receiver.url });
    await stack.api('POST', `${ENDPOINTS}/${late.id}/replay`, { since: new Date(0) });
    expect(await tracesAt(receiver, 7)).toEqual(Array(7).fill(traceId));
  });

  test('a malformed header is ignored, and a malformed field is refused', async () => {
    const receiver = await startReceiver();
    const request = { url: receiver.url, payload: {} };
    await stack.api('POST', DELIVERIES, request, { traceparent: `00-${'0'.repeat(32)}-00f067aa0ba902b7-01` });
    expect(await tracesAt(receiver, 1)).toEqual([undefined]);
    expect((await stack.api('POST', DELIVERIES, { ...request, traceparent: 'x' })).body.detail).toMatch(
      /^traceparent: /,
    );
  });

  test("the SDK takes the caller's active span", async () => {
    const receiver = await startReceiver(() => ORDER);
    const { id: endpointId, account } = await stack.createEndpoint({ url: receiver.url });
    const script = `
      const { NodeSDK, api, tracing } = require('@opentelemetry/sdk-node');
      new NodeSDK({ spanProcessors: [new tracing.NoopSpanProcessor()], metricReaders: [], logRecordProcessors: [] }).start();
      api.trace.getTracer('shop').startActiveSpan('checkout', async (span) => {
        const client = await require('postrider/client').connect({ address: '${stack.address}', taskQueue: '${stack.taskQueue}' });
        const [delivery, event] = [{ endpointId: '${endpointId}', payload: {} }, { account: '${account}', eventType: 'paid', payload: {} }];
        await Promise.all([client.send(delivery), client.submit(delivery), client.sendMany([delivery]), client.publish(event), client.publishMany([event])]);
        console.log(span.spanContext().traceId);
        process.exit();
      });`;
    const { stdout, stderr } = await startProcess(process.execPath, ['-e', script], { cwd: ROOT }).exited;
    expect(stdout, stderr).toMatch(/^[\da-f]{32}\n$/);
    expect(await tracesAt(receiver, 5)).toEqual(Array(5).fill(stdout.trim()));
  });
});

test.concurrent("createWorker takes Temporal's interceptors for its client, its workflows and its activities", async () => {
  const seen = [];
  const noting = (name) => (input, next) => {
    seen.push(name);
    return next(input);
  };
  const stack = await startStack({
    interceptors: {
      client: { workflow: [{ startWithDetails: noting('start') }] },
      activity: [({ info }) => ({ inbound: { execute: noting(info.activityType) } })],
      workflowModules: [join(__dirname, 'support', 'workflow-interceptors.ts')],
    },
  });
  const { id } = await stack.worker.client.send({ url: (await startReceiver()).url, payload: {} });
  await stack.client.result(id);
  expect(seen).toEqual(expect.arrayContaining(['start', 'admit', 'attempt']));
  expect(textIn(await stack.history(id))).toContain('was intercepted');
  await stack.stop();
});
