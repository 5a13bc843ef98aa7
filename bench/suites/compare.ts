import { setTimeout } from 'node:timers/promises';
import { connect } from '../../src/client';
import { ORDER } from '../../test/support/receiver';
import { bullMq, type Contender, emptyWorkflow, loggingTextbook, textbook } from '../baselines/contenders';
import { costOf } from '../support/cost';
import { inParallel, median, percentile, repeated, timed } from '../support/measure';
import { printTable, printTargets, target } from '../support/report';
import { ONE_KB, startRig, startTimingReceiver, type TimingReceiver } from '../support/rig';

const ROUNDS = 3;
const DELIVERIES_PER_ROUND = 600;
const IDLE_SAMPLES = 200;

/** Postrider beside the textbook, the limit and BullMQ. All run at once and take turns, so noise falls on each alike. */
export async function compare(): Promise<void> {
  const receiver = await startTimingReceiver(() => ORDER);
  const [rest, sdk] = await postrider(receiver);
  const [stock, logging, empty] = [
    await textbook(receiver),
    await loggingTextbook(receiver),
    await emptyWorkflow(receiver),
  ];
  const contenders = [rest, sdk, stock, logging, empty, await bullMq(receiver)];

  const samples = new Map(
    contenders.map((contender) => [
      contender,
      { rates: [] as number[], arrivals: [] as number[], results: [] as number[] },
    ]),
  );
  for (const contender of contenders) await contender.rate(DELIVERIES_PER_ROUND);
  for (let round = 0; round < ROUNDS; round++) {
    for (const [contender, { rates }] of samples)
      rates.push(await setTimeout(1000).then(() => contender.rate(DELIVERIES_PER_ROUND)));
  }
  for (const [{ send, execute }, { arrivals, results }] of samples) {
    if (send) arrivals.push(...(await whenIdle(IDLE_SAMPLES, () => receiver.latencyOf(send))));
    if (execute) results.push(...(await whenIdle(IDLE_SAMPLES / 4, () => timed(execute))));
  }

  const figures = async (contender: Contender) => {
    const { rates = [], arrivals = [], results = [] } = samples.get(contender) ?? {};
    const spread = `${Math.round(Math.min(...rates))} to ${Math.round(Math.max(...rates))}`;
    return {
      rate: median(rates),
      spread,
      p50: median(arrivals),
      p99: percentile(arrivals, 0.99),
      result: median(results),
      ...(await costOfOne(contender)),
    };
  };
  const all = [];
  for (const contender of contenders) all.push({ name: contender.name, ...(await figures(contender)) });
  const shown = (value: string | number) => (Number.isNaN(value) ? '-' : value);
  printTable(`1 KB bodies; the median of ${ROUNDS} rounds of ${DELIVERIES_PER_ROUND}; idle times in ms`, [
    ['', 'a second', 'range', 'arrival p50', 'arrival p99', 'result p50', 'events', 'actions'],
    ...all.map((row) => Object.values(row).map(shown)),
  ]);

  const [ours, oursBySdk, base, logged, limit] = all;
  if (!ours || !oursBySdk || !base || !logged || !limit) return;
  printTargets(
    target('REST / textbook', ours.rate / base.rate, 'at least', 3),
    target('REST / logging textbook', ours.rate / logged.rate, 'at least', 2),
    target('REST / empty workflow', ours.rate / limit.rate, 'at least', 0.7),
    target('SDK / textbook', oursBySdk.rate / base.rate, 'at least', 2.2),
    target('idle arrival p50, REST / textbook', ours.p50 / base.p50, 'at most', 0.25),
    target('idle arrival p99, REST / textbook', ours.p99 / base.p99, 'at most', 0.25),
    target('idle submit, REST / textbook', ours.result / base.result, 'at most', 0.5),
    target('idle submit, SDK / textbook', oursBySdk.result / base.result, 'at most', 0.5),
    target('history events', ours.events, 'at most', logged.events),
    target('billable actions', ours.actions, 'at most', logged.actions),
  );
  for (const contender of contenders.toReversed()) await contender.stop?.();
}

async function postrider(receiver: TimingReceiver): Promise<[Contender, Contender]> {
  const rig = await startRig();
  const client = await connect({ address: rig.address });
  const endpointId = await rig.addEndpoint({ url: receiver.url });
  const contender = (name: string, send: () => Promise<string>, rest: Partial<Contender>): Contender => {
    return {
      name,
      send,
      temporal: rig.temporal,
      rate: (count) => rig.rate(receiver, count, () => inParallel(count, send)),
      ...rest,
    };
  };
  return [
    contender('Postrider, REST', () => rig.send({ endpointId }), {
      execute: () => rig.post('/v1/submissions', { endpointId }, ONE_KB),
      stop: rig.stop,
    }),
    contender('Postrider, SDK', async () => (await client.send({ endpointId, body: ONE_KB })).id, {
      execute: () => client.submit({ endpointId, body: ONE_KB }),
      stop: () => client.close(),
    }),
  ];
}

/** One at a time, with pauses that fall in step with no poll. */
function whenIdle(count: number, measure: () => Promise<number>): Promise<number[]> {
  return repeated(count, (index) => setTimeout(60 + ((index * 37) % 50)).then(measure));
}

async function costOfOne({ temporal, send }: Contender): Promise<{ events: number; actions: number }> {
  if (!temporal || !send) return { events: Number.NaN, actions: Number.NaN };
  const id = await send();
  await temporal.workflow.getHandle(id).result();
  return costOf(temporal, id);
}
