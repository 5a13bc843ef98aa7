import type { AttemptCounts, Endpoint, SavedEndpoint } from '../../core/endpoint';
import { hasCode, messageOf } from '../../core/errors';
import type { StartedJob } from '../../core/job';
import type { LineSummary } from '../../core/line';
import type { Page } from '../../core/page';
import { type ApiFlags, connectApi, queryOf } from '../api-client';
import { fileFlag, headersFlag, jsonFlag, numberFlag, policyFlag } from '../input';
import { fields, printNote, printPage, printResult, table } from '../output';
import { followStarted } from './jobs';

const PATH = '/v1/webhooks/endpoints';

export const SECRET_IGNORED =
  'The given secret was rotated out, so the present one stays. `endpoints update --secret` can bring it back.';

interface EndpointFlags extends ApiFlags {
  id?: string;
  overwrite?: boolean;
  account?: string;
  url?: string;
  removeBasicAuth?: boolean;
  secret?: string;
  signing?: string;
  oauth2?: string;
  removeOauth2?: boolean;
  tlsCa?: string;
  tlsCert?: string;
  tlsKey?: string;
  removeTls?: boolean;
  eventTypes?: string;
  events?: boolean;
  filter?: string;
  description?: string;
  metadata?: string;
  locked?: boolean;
  policy?: string;
  maxAttempts?: string;
  header?: string[];
  rateLimit?: string;
  maxConcurrency?: string;
}

export function endpointPath(id: string): string {
  return `${PATH}/${encodeURIComponent(id)}`;
}

export async function list(
  flags: ApiFlags & Partial<Record<'account' | 'state' | 'search' | 'limit' | 'cursor', string>>,
): Promise<void> {
  const { account, state, search, limit, cursor } = flags;
  const page = await connectApi(flags)<Page<Endpoint & { health: AttemptCounts }>>(
    'GET',
    PATH + queryOf({ account, state: state?.toLowerCase(), search, limit, cursor }),
  );
  const rows = page.data.map((endpoint) => {
    const { successes, failures } = endpoint.health;
    return [endpoint.id, endpoint.account, conditionOf(endpoint), successes, failures, endpoint.url];
  });
  printPage(flags, page, () =>
    rows.length > 0
      ? table([['ID', 'ACCOUNT', 'STATE', 'OK IN 24 H', 'FAILED', 'URL'], ...rows])
      : ['No endpoints. Add one with `postrider endpoints create`.'],
  );
}

export function show(id: string, flags: ApiFlags): Promise<void> {
  return callAndPrint(flags, 'GET', endpointPath(id));
}

export async function showLine(id: string, flags: ApiFlags): Promise<void> {
  const line = await connectApi(flags)<LineSummary>('GET', `${endpointPath(id)}/line`);
  printResult(flags, line, () =>
    fields({
      'in line': line.length,
      'behind their key': line.behindKey,
      'waiting for': line.waitingFor,
      'oldest due': line.oldestSince,
      'paused until': line.heldUntil,
    }),
  );
}

export async function create(flags: EndpointFlags): Promise<void> {
  const { id, overwrite } = flags;
  if (id === undefined) return callAndPrint(flags, 'POST', PATH, await settingsOf(flags));
  try {
    await callAndPrint(flags, 'PUT', endpointPath(id) + (overwrite ? '' : '?onlyIf=absent'), await settingsOf(flags));
  } catch (error) {
    if (!hasCode(error, 'invalid_state')) throw error;
    printNote(`${messageOf(error)} To replace it, add --overwrite.`);
    await show(id, flags);
  }
}

export async function update(id: string, flags: EndpointFlags): Promise<void> {
  return callAndPrint(flags, 'PATCH', endpointPath(id), await settingsOf(flags));
}

export async function activate(id: string, flags: ApiFlags): Promise<void> {
  await callAndPrint(flags, 'PATCH', endpointPath(id), { active: true });
  if (!flags.json) printNote(`To send what it missed: postrider endpoints recover ${id}`);
}

export async function recover(id: string, flags: ApiFlags & { dryRun?: boolean }): Promise<void> {
  const started = await connectApi(flags)<StartedJob>('POST', `${endpointPath(id)}/recover`, { dryRun: flags.dryRun });
  if (started.jobId !== null || flags.dryRun) return followStarted(started, 'retried', flags);
  printResult(flags, started, () => ['It has missed nothing since it was last recovered.']);
}

export function deactivate(id: string, flags: ApiFlags): Promise<void> {
  return callAndPrint(flags, 'PATCH', endpointPath(id), { active: false });
}

export async function remove(id: string, flags: ApiFlags): Promise<void> {
  await connectApi(flags)('DELETE', endpointPath(id));
  printResult(flags, { id }, () => [`${id} is deleted.`]);
}

export async function rotateSecret(id: string, flags: ApiFlags & { overlapMs?: string }): Promise<void> {
  const body = { overlapMs: numberFlag(flags.overlapMs) };
  const rotated = await connectApi(flags)<{ secret: string }>('POST', `${endpointPath(id)}/rotate-secret`, body);
  printResult(flags, rotated, () => [rotated.secret]);
}

export async function showSecret(id: string, flags: ApiFlags): Promise<void> {
  const read = await connectApi(flags)<{ secret: string }>('GET', `${endpointPath(id)}/secret`);
  printResult(flags, read, () => [read.secret]);
}

export async function test(id: string, flags: ApiFlags & { eventType?: string }): Promise<void> {
  const sent = await connectApi(flags)<{ id: string }>('POST', `${endpointPath(id)}/test`, {
    eventType: flags.eventType,
  });
  printResult(flags, sent, () => [sent.id]);
}

async function settingsOf(flags: EndpointFlags): Promise<object> {
  const tls = {
    ca: await fileFlag(flags.tlsCa, 'tls.ca'),
    cert: await fileFlag(flags.tlsCert, 'tls.cert'),
    key: await fileFlag(flags.tlsKey, 'tls.key'),
  };
  return {
    account: flags.account,
    url: flags.url,
    basicAuth: flags.removeBasicAuth ? null : undefined,
    secret: flags.secret,
    signing: flags.signing?.toLowerCase(),
    oauth2: flags.removeOauth2 ? null : jsonFlag(await fileFlag(flags.oauth2, 'oauth2'), 'oauth2'),
    tls: flags.removeTls ? null : (flags.tlsCa ?? flags.tlsCert ?? flags.tlsKey) && tls,
    eventTypes: flags.events === false ? [] : flags.eventTypes?.split(',').map((type) => type.trim()),
    filter: jsonFlag(flags.filter, 'filter'),
    description: flags.description,
    metadata: jsonFlag(flags.metadata, 'metadata'),
    locked: flags.locked,
    policy: policyFlag(flags.policy),
    maxAttempts: numberFlag(flags.maxAttempts),
    headers: headersFlag(flags.header),
    rateLimit: numberFlag(flags.rateLimit),
    maxConcurrency: numberFlag(flags.maxConcurrency),
  };
}

async function callAndPrint(flags: ApiFlags, method: string, path: string, body?: object): Promise<void> {
  const endpoint = await connectApi(flags)<SavedEndpoint>(method, path, body);
  const { policy } = endpoint;
  if (endpoint.secretIgnored) printNote(SECRET_IGNORED);
  printResult(flags, endpoint, () =>
    fields({
      id: endpoint.id,
      secret: endpoint.publicKey ? null : endpoint.secret,
      'public key': endpoint.publicKey,
      account: endpoint.account,
      url: endpoint.url,
      description: endpoint.description,
      locked: endpoint.locked ? 'yes' : 'no',
      'old secret signs until': endpoint.oldSecretUntil,
      filter: endpoint.filter && JSON.stringify(endpoint.filter),
      metadata: Object.keys(endpoint.metadata).length > 0 ? JSON.stringify(endpoint.metadata) : null,
      'basic auth': endpoint.hasBasicAuth ? 'stored' : 'none',
      oauth2: endpoint.hasOauth2 ? 'stored' : null,
      'private authority': endpoint.hasCa ? 'stored' : null,
      'client certificate': endpoint.hasClientCertificate ? 'stored' : null,
      state: conditionOf(endpoint),
      deactivated: endpoint.deactivation && `${endpoint.deactivation.at} (${endpoint.deactivation.cause})`,
      'failing since': endpoint.failingSince,
      'to recover since': endpoint.missedSince,
      'event types': endpoint.eventTypes ? endpoint.eventTypes.join(', ') || 'none' : 'all',
      policy: policy && typeof policy === 'object' ? JSON.stringify(policy) : (policy ?? 'standard'),
      'max attempts': endpoint.maxAttempts,
      headers: endpoint.headerNames.join(', ') || null,
      'rate limit': endpoint.rateLimit,
      'max concurrency': endpoint.maxConcurrency,
    }),
  );
}

function conditionOf({ active, failingSince }: Endpoint): string {
  return !active ? 'inactive' : failingSince ? 'failing' : 'active';
}
