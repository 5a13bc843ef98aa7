import type { Access } from '../../../src/core/access';
import { get } from './http';

export interface Me {
  /** Null for the operator. */
  account: string | null;
  access: Access | null;
  temporalRunsUrl: string | null;
}

export function readMe(signal: AbortSignal): Promise<Me> {
  return get('me', signal);
}
