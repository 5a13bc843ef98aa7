import type { Priority } from '@temporalio/common';
import type { Kind } from '../core/delivery';
import { sha256 } from '../core/ids';
import { destinationOf } from '../core/line';
import type { Claimant } from './intake';

type Owned = Partial<Record<'account' | 'endpointId' | 'url', string | null>>;

/** Of Temporal's five, of which 1 is the first and 3 the default. */
const PRIORITY_KEYS = { submission: 2, webhook: 3 } satisfies Record<Kind, number>;
const MAX_FAIRNESS_KEY_BYTES = 64;

export function claimantOf(kind: Kind, { account, endpointId = null, url = null }: Owned): Claimant {
  const destination = destinationOf({ endpointId, url }) || undefined;
  return { owner: account ?? destination ?? '', isOrder: kind === 'submission', destination };
}

/** The same order for whatever waits in Temporal's task queues. A run's activities inherit it. */
export function priorityOf({ owner, isOrder }: Claimant): Priority {
  return {
    priorityKey: PRIORITY_KEYS[isOrder ? 'submission' : 'webhook'],
    fairnessKey: Buffer.byteLength(owner) > MAX_FAIRNESS_KEY_BYTES ? sha256(owner) : owner,
  };
}
