import { EventEmitter, once } from 'node:events';
import type { IncomingMessage, ServerResponse } from 'node:http';
import { Client, Connection } from '@temporalio/client';
import { Agent, request } from 'undici';
import { startDev } from '../../test/support/processes';
import { type Behaviour, startReceiver } from '../../test/support/receiver';
import { API_KEY, DELIVERIES, ENDPOINTS } from '../../test/support/rest';
import { until } from '../../test/support/until';
import { bodyOfSize, timed } from './measure';

export const ONE_KB = bodyOfSize(1024);
export const LONG_WAIT_MS = 20 * 60_000;

const dispatcher = new Agent();
let received = 0;

/** By all receivers so far, to show that a long suite is moving. */
export function requestsReceived(): number {
  return received;
}

/** A lean REST client, since the load shares the machine with what it measures. */
export function lightClient(baseUrl: string, key = API_KEY) {
  async function call(method: 'GET' | 'POST', path: string, body?: string): Promise<{ id: string }> {
    const headers = { authorization: `Bearer ${key}`, 'content-type': 'application/json' };
    const answer = await request(baseUrl + path, { method, headers, body, dispatcher });
    const text = await answer.body.text();
    if (answer.statusCode >= 300) throw new Error(text);
    return JSON.parse(text);
  }
  function post(path: string, fields: object, payload?: string): Promise<{ id: string }> {
    const json = JSON.stringify(fields);
    return call('POST', path, payload === undefined ? json : `${json.slice(0, -1)},"payload":${payload}}`);
  }
  return {
    post,
    /** Posts items that are JSON text. */
    batch: (path: string, name: string, items: string[]) =>
      call('POST', `${path}/batch`, `{"${name}":[${items.join()}]}`),
    get: (path: string) => call('GET', path),
    send: async (fields: object, payload = ONE_KB) => (await post(DELIVERIES, fields, payload)).id,
    addEndpoint: async (fields: object) => (await post(ENDPOINTS, { account: 'bench', ...fields })).id,
  };
}

/** A receiver that keeps only times, so that large bodies do not pile up in the benchmark. */
export async function startTimingReceiver(behaviour: Behaviour = () => 200, tls?: Parameters<typeof startReceiver>[1]) {
  const arrivals = new Map<string, number[]>();
  const events = new EventEmitter().setMaxListeners(0);
  let count = 0;
  let answer = behaviour;
  const receiver = await startReceiver((arrival) => {
    receiver.requests.length = 0;
    count++;
    received++;
    arrivals.set(arrival.id, [...(arrivals.get(arrival.id) ?? []), arrival.at]);
    events.emit(arrival.id);
    return answer(arrival);
  }, tls);
  return {
    url: receiver.url,
    close: receiver.close,
    arrivals,
    count: () => count,
    answerWith(next: Behaviour) {
      answer = next;
    },
    /** From the call of `send` until its delivery's first request has come. */
    async latencyOf(send: () => Promise<string>): Promise<number> {
      const sentAt = performance.now();
      const id = await send();
      if (!arrivals.has(id)) await once(events, id);
      return (arrivals.get(id)?.[0] ?? Number.NaN) - sentAt;
    },
  };
}

/** A receiver that only counts, for bursts, in which it would otherwise take much of the machine. */
export async function startCountingReceiver(
  statusOf: (count: number) => number | Promise<number> = () => 200,
  tls?: Parameters<typeof startReceiver>[1],
) {
  const { url, server } = await startReceiver(undefined, tls);
  let count = 0;
  server.removeAllListeners('request').on('request', (incoming: IncomingMessage, response: ServerResponse) => {
    received++;
    incoming.resume().once('end', async () => response.writeHead(await statusOf(++count)).end());
  });
  return { url, count: () => count };
}

export type TimingReceiver = Awaited<ReturnType<typeof startTimingReceiver>>;

export async function temporalAt(address: string): Promise<Client> {
  return new Client({ connection: await Connection.connect({ address }) });
}

/**
 * Workflows a second, from the first start until Temporal lists them all as completed, so that no contender gains by
 * putting work off. `load` starts `count` workflows of this type, and resolves when their requests have arrived.
 */
export async function completionRate(
  temporal: Client,
  type: string,
  count: number,
  load: () => Promise<unknown>,
): Promise<number> {
  const since = new Date().toISOString();
  const query = `WorkflowType='${type}' AND ExecutionStatus='Completed' AND CloseTime>='${since}'`;
  const elapsedMs = await timed(async () => {
    await load();
    await until(async () => (await temporal.workflow.count(query)).count >= count, LONG_WAIT_MS);
  });
  return (count * 1000) / elapsedMs;
}

/** Runs `load`, and waits until the receiver has had this many more requests. */
export async function untilReceived(
  receiver: TimingReceiver,
  requests: number,
  load: () => Promise<unknown>,
): Promise<void> {
  const expected = receiver.count() + requests;
  await load();
  await until(() => receiver.count() >= expected, LONG_WAIT_MS);
}

/** A `postrider dev`, as a user runs it. */
export async function startRig(env: Record<string, string> = {}, dataDir?: string) {
  const dev = await startDev({ dataDir, env: { POSTRIDER_API_KEY: API_KEY, ...env } });
  const temporal = await temporalAt(dev.address);
  return {
    ...dev,
    ...lightClient(dev.url),
    temporal,
    /** Webhooks a second. `load` starts `count` of them, which make `requests` requests in all. */
    rate: (receiver: TimingReceiver, count: number, load: () => Promise<unknown>, requests = count) =>
      completionRate(temporal, 'webhookDelivery', count, () => untilReceived(receiver, requests, load)),
    async stop() {
      await temporal.connection.close();
      await dev.stop('SIGKILL');
    },
  };
}

export type Rig = Awaited<ReturnType<typeof startRig>>;
