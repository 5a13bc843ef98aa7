import { describe, expect, inject, test } from 'vitest';
import { createDatabase } from './support/postgres';
import { respond, startReceiver } from './support/receiver';
import { DELIVERIES, ENDPOINTS, restClient } from './support/rest';
import { PATIENT, useStack } from './support/stack';
import { until } from './support/until';

describe.each(['SQLite', 'PostgreSQL'])('the audit trail on %s', (engine) => {
  const stack = useStack(async () =>
    engine === 'SQLite' ? {} : { databaseUrl: await createDatabase(inject('postgresUrl')) },
  );
  const trail = async (query, api = stack.api) => (await api('GET', query)).body.data.reverse();
  async function keyNamed(name) {
    const { id, key } = (await stack.api('POST', '/v1/keys', { name, role: 'admin' })).body;
    return { id, api: restClient(stack.url, key), actor: `key:${name}#${id.slice(-6)}` };
  }

  test('has every change and every reading of a secret, and no send, read, count or refusal', async () => {
    const since = new Date().toISOString();
    const { api, actor } = await keyNamed('ana');
    const { url } = await startReceiver();
    const path = `${ENDPOINTS}/audited`;
    await api('PUT', path, { account: 'shop', url, secret: 'never-in-the-trail' });
    await api('PATCH', path, { description: 'x', active: false });
    await api('PATCH', path, { active: true });
    await api('PATCH', path, { account: 'other' });
    await api('GET', `${path}/secret`);
    await api('POST', `${path}/rotate-secret`);
    await api('POST', DELIVERIES, { endpointId: 'audited', payload: {} });
    await api('POST', `${DELIVERIES}/retry`, { account: 'shop', dryRun: true });
    await api('POST', `${DELIVERIES}/retry`, { account: 'shop' });
    await api('POST', `${path}/replay`, { since });
    await api('PUT', '/v1/accounts/shop', { webhooksSupported: true });
    await api('POST', '/v1/accounts/shop/tokens');
    await api('DELETE', '/v1/accounts/shop/tokens');
    await api('DELETE', path);
    await api('PUT', '/v1/event-types/paid', { description: '' });
    await api('DELETE', '/v1/event-types/paid');
    await api('DELETE', '/v1/event-types/paid');

    const entries = await trail('/v1/audit?account=shop');
    expect(entries.map(({ action }) => action)).toEqual([
      ...['create', 'update', 'deactivate', 'activate', 'read_secret', 'rotate_secret'].map(
        (verb) => `endpoint.${verb}`,
      ),
      ...['job.bulk_retry', 'job.replay', 'account.update', 'token.create', 'token.revoke', 'endpoint.delete'],
    ]);
    expect(new Set(entries.map((entry) => entry.actor))).toEqual(new Set([actor]));
    expect(entries[0]).toMatchObject({ target: 'audited', account: 'shop', at: expect.stringMatching(/Z$/) });
    const all = await trail(`/v1/audit?since=${since}`);
    expect(all.filter(({ account }) => account === null)).toMatchObject([
      { action: 'key.create', actor: 'key:POSTRIDER_API_KEY' },
      { action: 'event_type.put', target: 'paid' },
      { action: 'event_type.delete' },
    ]);
    expect(JSON.stringify(all)).not.toContain('never-in-the-trail');
    expect(await trail(`/v1/audit?until=${since}&account=shop`)).toEqual([]);
    expect((await stack.cli(['audit', '--target', 'audited'])).stdout).toContain(`${actor}  endpoint.read_secret`);
  });

  test('says who retried or cancelled a delivery, and shows a merchant none of the keys', async () => {
    const { api, actor } = await keyNamed('bo');
    const { id: endpointId, account } = await stack.createEndpoint({
      url: (await startReceiver(() => 500)).url,
      maxAttempts: 1,
    });
    const token = await stack.tokenOf(account);
    const id = await stack.send({ endpointId });
    const retries = [
      () => api('POST', `${DELIVERIES}/${id}/retry`),
      () => token('POST', `${DELIVERIES}/${id}/retry`),
      () => stack.client.retry(id),
      () => stack.temporal.workflow.getHandle(id).signal('retry'),
      () => api('POST', `${DELIVERIES}/retry`, { endpointId }),
    ];
    for (const [index, retry] of [...retries, () => stack.temporal.workflow.getHandle(id).cancel()].entries()) {
      await stack.reaches(id, 'permanently_failed', index + 1);
      await retry();
    }
    await stack.reaches(id, 'cancelled');
    const actors = async (by) => (await trail(`${DELIVERIES}/${id}/audit`, by)).map((entry) => entry.actor);
    const ofToken = expect.stringMatching(`^token:${account}#`);
    expect(await actors(stack.api)).toEqual([actor, ofToken, 'sdk', 'temporal', actor, 'temporal']);
    expect(await actors(token)).toEqual(['sender', ofToken, 'sender', 'sender', 'sender', 'sender']);
    expect((await stack.cli(['deliveries', 'show', id])).stdout).toMatch(/Cancelled at \S+ by temporal/);
  });

  test('has no entry for a cancel that a success overtook, or for a stale retry', async () => {
    const receiver = await startReceiver(() => 'hold');
    const id = await stack.send({ url: receiver.url, policy: PATIENT });
    const request = await until(() => receiver.requests[0]);
    await stack.client.retry(id, { ifRound: 7 });
    await stack.client.cancel(id);
    respond(request, 200);
    expect((await stack.client.result(id)).status).toBe('success');
    expect(await trail(`/v1/audit?target=${id}`)).toEqual([]);
  });
});
