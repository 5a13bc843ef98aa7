import type { AttemptCounts, Endpoint, EndpointPatch } from '../../../src/core/endpoint';
import type { ReplayRequest } from '../../../src/core/event';
import type { StartedJob } from '../../../src/core/job';
import type { LineSummary } from '../../../src/core/line';
import type { Page } from '../../../src/core/page';
import { type Params, queryString } from '../state/route';
import { call, get } from './http';

const PATH = 'webhooks/endpoints';

export type ListedEndpoint = Endpoint & { health: AttemptCounts };
/** The attempts of the period that begins `at`. */
export type Period = AttemptCounts & { at: string };

export function listEndpoints(filter: Params, signal: AbortSignal): Promise<Page<ListedEndpoint>> {
  return get(PATH + queryString(filter), signal);
}

export function readEndpoint(id: string, signal: AbortSignal): Promise<Endpoint> {
  return get(`${PATH}/${encodeURIComponent(id)}`, signal);
}

export function readHourlyStats(id: string, hours: number, signal: AbortSignal): Promise<{ data: Period[] }> {
  return get(`${PATH}/${id}/stats?hours=${hours}`, signal);
}

export function readLine(id: string, signal: AbortSignal): Promise<LineSummary> {
  return get(`${PATH}/${id}/line`, signal);
}

export function readSecret(id: string, signal: AbortSignal): Promise<{ secret: string }> {
  return get(`${PATH}/${id}/secret`, signal);
}

/** A repeat with the same key, as after a lost answer, makes no second endpoint. */
export function createEndpoint(settings: EndpointPatch, key: string): Promise<Endpoint & { secret: string }> {
  return call('POST', PATH, settings, undefined, { 'idempotency-key': key });
}

export function updateEndpoint(id: string, patch: EndpointPatch): Promise<Endpoint> {
  return call('PATCH', `${PATH}/${id}`, patch);
}

export function deleteEndpoint(id: string): Promise<void> {
  return call('DELETE', `${PATH}/${id}`);
}

export function rotateSecret(id: string, overlapMs: number): Promise<{ secret: string }> {
  return call('POST', `${PATH}/${id}/rotate-secret`, { overlapMs });
}

export function sendTest(id: string, eventType?: string): Promise<{ id: string }> {
  return call('POST', `${PATH}/${id}/test`, { eventType });
}

export function replay(
  id: string,
  request: ReplayRequest,
  signal?: AbortSignal,
): Promise<{ jobId: string; matched: number }> {
  return call('POST', `${PATH}/${id}/replay`, request, signal);
}

export function recover(id: string, dryRun: boolean, signal?: AbortSignal): Promise<StartedJob> {
  return call('POST', `${PATH}/${id}/recover`, { dryRun }, signal);
}

export function listPolicies(signal: AbortSignal): Promise<Page<{ name: string }>> {
  return get('policies', signal);
}
