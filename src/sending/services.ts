import type { Runs } from '../client/runs';
import type { Logger } from '../core/logger';
import type { PolicyCatalog } from '../core/policy-catalog';
import type { Store } from '../store/store';
import type { Calls } from './calls';

/** What an operation on both the store and Temporal needs. */
export interface Services {
  store: Store;
  runs: Runs;
  calls: Calls;
  catalog: PolicyCatalog;
  logger: Logger;
  /** Who acts, for the audit trail. */
  actor: string;
}
