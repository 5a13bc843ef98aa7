import { getHeapStatistics } from 'node:v8';
import type { LaneSizes } from '../http/slots';

/** Files, database connections and Temporal's, and Node's own. */
const RESERVED_DESCRIPTORS = 128;
const MAX_DESCRIPTORS = 20_000;
/** A cached workflow keeps its input, so each is budgeted for the largest body, in the copies that are made of it. */
const HEAP_FOR_EACH_WORKFLOW = 3 * 2 ** 20;
const MAX_CACHED_WORKFLOWS = 200;

/** What one process takes on, given the descriptors and the heap that it has. */
export interface Capacity {
  /** Also the most workflow tasks at once. */
  cachedWorkflows: number;
  lanes: LaneSizes;
  /** To receivers, idle ones included. */
  outgoingSockets: number;
  incomingSockets: number;
}

export function capacityOf(descriptors = descriptorLimit(), heapBytes = getHeapStatistics().heap_size_limit): Capacity {
  const sockets = Math.max(64, Math.min(descriptors, MAX_DESCRIPTORS) - RESERVED_DESCRIPTORS);
  const outgoingSockets = Math.floor(sockets * 0.6);
  // The rest is room for idle connections.
  const requests = outgoingSockets * 0.75;
  const cachedWorkflows = Math.max(20, Math.floor(Math.min(MAX_CACHED_WORKFLOWS, heapBytes / HEAP_FOR_EACH_WORKFLOW)));
  // A local attempt holds a workflow task for as long as its request takes.
  const local = Math.floor(Math.min(cachedWorkflows / 2, requests * 0.2));
  const main = Math.floor(Math.min(900, requests * 0.2));
  const batch = Math.floor(requests * 0.25);
  const lanes = { local, main, batch, overflow: Math.floor(requests) - local - main - batch };
  return { cachedWorkflows, lanes, outgoingSockets, incomingSockets: sockets - outgoingSockets };
}

let knownLimit: number | undefined;

/** Node's report is its only way to read the limit. Windows has none. */
function descriptorLimit(): number {
  type Report = { userLimits?: { open_files: { soft: number | 'unlimited' } } };
  // Or it would look up the name of every open socket's peer.
  Object.assign(process.report, { excludeNetwork: true });
  knownLimit ??= Number((process.report.getReport() as Report).userLimits?.open_files.soft) || MAX_DESCRIPTORS;
  return knownLimit;
}
