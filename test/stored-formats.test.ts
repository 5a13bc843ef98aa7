import { copyFileSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Worker } from '@temporalio/worker';
import { describe, expect, test } from 'vitest';
import { deliveryId, eventId } from '../src/core/ids';
import { verify } from '../src/http/verify';
import { BUNDLE_PATH } from '../src/worker/bundle';
import * as workflows from '../workflows';
import { startReceiver } from './support/receiver';
import { ENDPOINTS } from './support/rest';
import { scratchDirectory } from './support/scratch';
import { startStack } from './support/stack';

const FIXTURES = join(__dirname, 'fixtures');
const versions = readdirSync(FIXTURES);
const historiesOf = (version) => readdirSync(join(FIXTURES, version)).filter((file) => /-\d+\.json$/.test(file));
const readJson = (...path) => JSON.parse(readFileSync(join(FIXTURES, ...path), 'utf8'));

/** Release 0.1.0 took an order's 5xx for proof that it was not placed. */
function withDoubt(record) {
  if (record.kind !== 'submission') return record;
  const attempts = record.attempts.map((each) => ({ ...each, mayHaveArrived: each.statusCode >= 500 }));
  return { ...record, attempts, mayHaveArrived: attempts.some((each) => each.mayHaveArrived) };
}

test('every workflow type has a recorded history', () => {
  const recorded = new Set(versions.flatMap(historiesOf).map((file) => file.split('-')[0]));
  expect(Object.keys(workflows).filter((type) => !recorded.has(type))).toEqual([]);
});

test('an idempotency key gives the id that it has always given', () => {
  const request = { body: '', account: 'shop', idempotencyKey: 'k' };
  expect([
    deliveryId('webhook', { ...request, url: 'https://shop.example' }),
    deliveryId('submission', { ...request, endpointId: 'ep_1' }),
    eventId({ ...request, eventType: 'paid' }),
  ]).toEqual([
    'msg_78645aff4ed16d0ba10e1efe58d5d165',
    'sub_38ec2145b4be5a976963605b11e8600c',
    'evt_4d97e313616b6b7d26102a50bc97a00b',
  ]);
});

describe.each(versions)('what %s stored', (version) => {
  test('replays under the present workflows', async () => {
    const files = historiesOf(version);
    const results = [];
    const replays = Worker.runReplayHistories(
      { workflowBundle: { codePath: BUNDLE_PATH } },
      files.map((file) => readJson(version, file)),
    );
    for await (const { error } of replays) results.push(error?.message);
    expect(results).toEqual(files.map(() => undefined));
  });

  test('opens whole, and its endpoints still sign', async () => {
    const databaseUrl = join(scratchDirectory(), 'log.db');
    copyFileSync(join(FIXTURES, version, 'log.db'), databaseUrl);
    // The retention is long, so that the fixture is not pruned as it ages.
    const stack = await startStack({ databaseUrl, retentionMs: 1e13 });
    const { deliveries, endpoints } = readJson(version, 'log.json');
    for (const endpoint of endpoints)
      expect((await stack.api('GET', `${ENDPOINTS}/${endpoint.id}`)).body).toMatchObject(endpoint);
    // A waiting one has no workflow here, and maintenance may find that out at any moment.
    for (const { id, body, attempts, nextAttemptAt, ...rest } of version === 'v1'
      ? deliveries.map(withDoubt)
      : deliveries) {
      expect(await stack.read(id)).toMatchObject({ body, attempts, ...(nextAttemptAt === null && rest) });
    }

    const receiver = await startReceiver();
    await stack.api('PATCH', `${ENDPOINTS}/leaving`, { url: receiver.url, active: true });
    const { id } = deliveries.find(({ endpointId }) => endpointId === 'leaving');
    await stack.client.retry(id);
    await stack.reaches(id, 'success');
    const [{ body, headers }] = receiver.requests;
    expect([verify(body, headers, 'stored secret').id, headers['x-key']]).toEqual([id, 'stored']);
    await stack.stop();
  });
});
