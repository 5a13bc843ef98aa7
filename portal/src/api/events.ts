import type { EventRecord, EventSummary } from '../../../src/core/event';
import type { Page } from '../../../src/core/filter';
import { type Params, queryString } from '../state/route';
import { get } from './http';

export function listEvents(filter: Params, signal: AbortSignal): Promise<Page<EventSummary>> {
  return get(`events${queryString(filter)}`, signal);
}

export function readEvent(id: string, signal: AbortSignal): Promise<EventRecord> {
  return get(`events/${encodeURIComponent(id)}`, signal);
}
