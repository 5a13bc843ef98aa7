import type { EndpointPatch } from '../../../src/core/endpoint';
import type { EventRecord, EventSummary, EventType } from '../../../src/core/event';
import type { Page } from '../../../src/core/page';
import { type Params, queryString } from '../state/route';
import { call, get } from './http';

export function listEvents(filter: Params, signal: AbortSignal): Promise<Page<EventSummary>> {
  return get(`events${queryString(filter)}`, signal);
}

export function readEvent(id: string, signal: AbortSignal): Promise<EventRecord> {
  return get(`events/${encodeURIComponent(id)}`, signal);
}

export function listEventTypes(signal: AbortSignal): Promise<Page<EventType>> {
  return get('event-types', signal);
}

export type Previewed = EventSummary & { matches: boolean };

export function previewEvents(
  subscription: Pick<EndpointPatch, 'account' | 'eventTypes' | 'filter'>,
): Promise<{ data: Previewed[] }> {
  return call('POST', 'events/preview', subscription, new AbortController().signal);
}
