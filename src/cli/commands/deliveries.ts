import type { AuditEntry } from '../../core/audit';
import type { Attempt, DeliveryRecord, DeliveryState } from '../../core/delivery';
import { invalidField } from '../../core/errors';
import type { StartedJob } from '../../core/job';
import type { Page } from '../../core/page';
import { type ApiFlags, connectApi, queryOf } from '../api-client';
import { numberFlag, timeFlag } from '../input';
import { printPage, printResult } from '../output';
import { describeAttempts, describeList, describeRecord } from './describe-delivery';
import { followStarted } from './jobs';

const PATH = '/v1/webhooks/deliveries';

interface FilterFlags extends ApiFlags {
  status?: string;
  kind?: string;
  account?: string;
  endpoint?: string;
  eventType?: string;
  reference?: string;
  since?: string;
  until?: string;
}

export async function list(flags: FilterFlags & { limit?: string; cursor?: string }): Promise<void> {
  const query = queryOf({ ...filterOf(flags), limit: flags.limit, cursor: flags.cursor });
  const page = await connectApi(flags)<Page<DeliveryState>>('GET', PATH + query);
  printPage(flags, page, (states) => (states.length > 0 ? describeList(states) : ['No deliveries match.']));
}

export async function show(id: string, flags: ApiFlags): Promise<void> {
  const api = connectApi(flags);
  const record = await api<DeliveryRecord>('GET', pathOf(id));
  const acts = flags.json ? [] : (await api<Page<AuditEntry>>('GET', `${pathOf(id)}/audit`)).data.reverse();
  printResult(flags, record, () => [
    ...describeRecord(record),
    ...acts.map(
      ({ at, action, actor }) => `${action === 'delivery.retry' ? 'Retried' : 'Cancelled'} at ${at} by ${actor}.`,
    ),
  ]);
}

export async function attempts(id: string, flags: ApiFlags & { limit?: string; cursor?: string }): Promise<void> {
  const query = queryOf({ limit: flags.limit, cursor: flags.cursor });
  printPage(flags, await connectApi(flags)<Page<Attempt>>('GET', `${pathOf(id)}/attempts${query}`), describeAttempts);
}

export async function cancel(id: string, flags: ApiFlags): Promise<void> {
  const api = connectApi(flags);
  await api('POST', `${pathOf(id)}/cancel`);
  const record = await api<DeliveryRecord>('GET', pathOf(id));
  const outcomes: Record<string, string> = {
    cancelled: 'is cancelled',
    success: 'was delivered before it could be cancelled',
  };
  printResult(flags, record, () => [
    `${id} ${outcomes[record.status] ?? 'will be cancelled, unless an attempt in flight succeeds'}.`,
  ]);
}

export async function retry(
  id: string | undefined,
  flags: FilterFlags & { dryRun?: boolean; rate?: string },
): Promise<void> {
  const api = connectApi(flags);
  const bulk = { ...filterOf(flags), dryRun: flags.dryRun, ratePerSecond: numberFlag(flags.rate) };
  if (id !== undefined) {
    if (Object.values(bulk).some((value) => value !== undefined))
      throw invalidField('id', 'give an id or filters, not both.');
    const answer = await api<{ id: string; accepted: boolean }>('POST', `${pathOf(id)}/retry`);
    return printResult(flags, answer, () => [
      answer.accepted ? `The retry of ${id} was accepted.` : `${id} changed in the meantime, so it was not retried.`,
    ]);
  }
  await followStarted(await api<StartedJob>('POST', `${PATH}/retry`, bulk), 'retried', flags);
}

function pathOf(id: string): string {
  return `${PATH}/${encodeURIComponent(id)}`;
}

function filterOf({
  status,
  kind,
  account,
  endpoint,
  eventType,
  reference,
  since,
  until,
}: FilterFlags): Record<string, string | undefined> {
  const named = {
    status: status?.toLowerCase(),
    kind: kind?.toLowerCase(),
    account,
    endpointId: endpoint,
    eventType,
    reference,
  };
  return { ...named, since: timeFlag(since), until: timeFlag(until) };
}
