import type { OperatorKey } from '../../../src/core/access';
import type { AuditEntry } from '../../../src/core/audit';
import type { Page } from '../../../src/core/page';
import { type Params, queryString } from '../state/route';
import { call, get } from './http';

export function listKeys(_: Params, signal: AbortSignal): Promise<Page<OperatorKey>> {
  return get('keys', signal);
}

export function createKey(name: string, role: string): Promise<OperatorKey & { key: string }> {
  return call('POST', 'keys', { name, role });
}

export function deleteKey(id: string): Promise<void> {
  return call('DELETE', `keys/${id}`);
}

export function listAudit(filter: Params, signal: AbortSignal): Promise<Page<AuditEntry>> {
  return get(`audit${queryString(filter)}`, signal);
}

export function listDeliveryAudit(id: string, signal: AbortSignal): Promise<Page<AuditEntry>> {
  return get(`webhooks/deliveries/${id}/audit`, signal);
}
