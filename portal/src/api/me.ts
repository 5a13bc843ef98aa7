import type { Grant } from '../../../src/core/access';
import { get } from './http';

export type Me = Grant & {
  /** Null for the operator. */
  account: string | null;
  temporalRunsUrl: string | null;
};

export function readMe(signal: AbortSignal): Promise<Me> {
  return get('me', signal);
}
