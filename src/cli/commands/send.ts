import { setTimeout } from 'node:timers/promises';
import { MAX_BODY_BYTES } from '../../core/body';
import { type DeliveryRecord, isSettled } from '../../core/delivery';
import { invalidField } from '../../core/errors';
import { decodeText, parseJson } from '../../core/json-text';
import { rawMember } from '../../core/raw-json';
import type { Published } from '../../core/request';
import { type Api, type ApiFlags, connectApi, queryOf } from '../api-client';
import { headersFlag, nameOf, numberFlag, policyFlag, readBytes } from '../input';
import { parseObject } from '../json-lines';
import { printNote, printResult, table } from '../output';
import { describeAttempt, describeRecord } from './describe-delivery';

/** Past the largest body, with room for white space and for a whole request around it. */
const MAX_FILE_BYTES = 4 * MAX_BODY_BYTES;
const NOT_DELIVERED = 2;

export interface SendFlags extends ApiFlags {
  url?: string;
  endpoint?: string;
  payload?: string;
  file?: string;
  body?: string;
  bodyFile?: string;
  request?: string;
  lines?: string;
  policy?: string;
  maxAttempts?: string;
  eventType?: string;
  account?: string;
  reference?: string;
  idempotencyKey?: string;
  orderingKey?: string;
  contentType?: string;
  header?: string[];
  deliverAt?: string;
  expiresAt?: string;
  wait?: boolean;
  waitMs?: string;
}

export async function send(url: string | undefined, flags: SendFlags): Promise<void> {
  if (flags.lines !== undefined) return sendEachLine('deliveries', flags.lines, { url, ...flags });
  const request = await requestText({ url, ...flags });
  const api = connectApi(flags);
  const { id } = await api<{ id: string }>('POST', '/v1/webhooks/deliveries', request);
  if (flags.wait) printOutcome(flags, await follow(api, id));
  else printResult(flags, { id }, () => [id]);
}

export async function submit(url: string | undefined, flags: SendFlags): Promise<void> {
  const request = await requestText({ url, ...flags });
  const api = connectApi(flags);
  const record = await api<DeliveryRecord>('POST', `/v1/submissions${queryOf({ waitMs: flags.waitMs })}`, request);
  printOutcome(flags, isSettled(record) || flags.waitMs !== undefined ? record : await follow(api, record.id));
}

export async function publish(flags: SendFlags): Promise<void> {
  if (flags.lines !== undefined) return sendEachLine('events', flags.lines, flags);
  const request = await requestText(flags);
  const published = await connectApi(flags)<Published>('POST', '/v1/events', request);
  const rows = published.deliveries.map(({ id, endpointId }) => [id, endpointId]);
  printResult(flags, published, () =>
    rows.length > 0
      ? table([['DELIVERY', 'ENDPOINT'], ...rows])
      : [`No endpoint of this account takes this event type, so nothing was sent. It is stored as ${published.id}.`],
  );
}

async function sendEachLine(name: 'deliveries' | 'events', file: string, flags: SendFlags): Promise<void> {
  const single = (['payload', 'file', 'body', 'bodyFile', 'request', 'idempotencyKey', 'wait'] as const).find(
    (flag) => flags[flag] !== undefined,
  );
  if (single)
    throw invalidField(
      'lines',
      `cannot go with --${single.replace(/[A-Z]/g, '-$&').toLowerCase()}, which is for one request.`,
    );
  await (await import('./send-lines.js')).sendLines(name, file, membersOf(await fieldsOf(flags)), flags);
}

function printOutcome(flags: SendFlags, record: DeliveryRecord): void {
  printResult(flags, record, () => describeRecord(record));
  if (record.status !== 'success') process.exitCode = NOT_DELIVERED;
}

/** Reports each failed attempt until the delivery has settled. */
async function follow(api: Api, id: string): Promise<DeliveryRecord> {
  let reportedUntil = '';
  for (let pauseMs = 10; ; pauseMs = Math.min(pauseMs * 1.5, 1000)) {
    await setTimeout(pauseMs);
    const record = await api<DeliveryRecord>('GET', `/v1/webhooks/deliveries/${id}`);
    if (isSettled(record)) return record;
    for (const attempt of record.attempts.filter(({ startedAt }) => startedAt > reportedUntil)) {
      printNote(`${id}: attempt ${attempt.number}: ${describeAttempt(attempt)} Next at ${record.nextAttemptAt}.`);
    }
    reportedUntil = record.attempts.at(-1)?.startedAt ?? reportedUntil;
  }
}

/** The REST request for these flags, with the payload spliced in exactly as it was written. */
async function requestText(flags: SendFlags): Promise<string> {
  const sources = (['payload', 'file', 'body', 'bodyFile'] as const).filter((name) => flags[name] !== undefined);
  if (sources.length > 1) throw invalidField('payload', 'give only one of --payload, --file, --body and --body-file.');
  const base = flags.request === undefined ? '{}' : await readText(flags.request, 'request');
  const parsed = parseObject(base, 'request');

  const isPiped = sources.length === 0 && flags.request === undefined && !process.stdin.isTTY;
  const file = isPiped ? '-' : flags.file;
  const payload = file === undefined ? (flags.payload ?? rawMember(base, 'payload')) : await readText(file, 'payload');
  if (payload?.trim() === '')
    throw invalidField(
      'payload',
      `${file ? `${nameOf(file)} ` : ''}is empty. Give JSON with --payload, --file or standard input.`,
    );
  if (payload !== undefined) parseJson(payload, 'payload');

  const members = [...membersOf({ ...parsed, payload: undefined }), ...membersOf(await fieldsOf(flags))];
  if (payload !== undefined) members.push(`"payload":${payload}`);
  return `{${members.join(',')}}`;
}

async function fieldsOf(flags: SendFlags): Promise<object> {
  return {
    url: flags.url,
    endpointId: flags.endpoint,
    body: flags.bodyFile === undefined ? flags.body : await readText(flags.bodyFile, 'body'),
    policy: policyFlag(flags.policy),
    maxAttempts: numberFlag(flags.maxAttempts),
    eventType: flags.eventType,
    account: flags.account,
    reference: flags.reference,
    idempotencyKey: flags.idempotencyKey,
    orderingKey: flags.orderingKey,
    contentType: flags.contentType,
    headers: headersFlag(flags.header),
    deliverAt: flags.deliverAt,
    expiresAt: flags.expiresAt,
  };
}

function membersOf(fields: object): string[] {
  const given = Object.entries(fields).filter(([, value]) => value !== undefined);
  return given.map(([name, value]) => `${JSON.stringify(name)}:${JSON.stringify(value)}`);
}

async function readText(file: string, field: string): Promise<string> {
  return decodeText(await readBytes(file, field, MAX_FILE_BYTES), `${field}: ${nameOf(file)}`);
}
