import { sql } from 'kysely';
import type { Attempt, DeliveryState } from '../core/delivery';
import { isTest } from '../core/endpoint';
import type { Database } from './database';
import { overRows } from './sets';
import type { Row, Sql } from './tables';

export interface EndedAttempt {
  /** What it led to. */
  state: DeliveryState;
  attempt: Attempt;
  disableAfterMs?: number | null;
}

export type Ailing = Pick<Row<'endpoints'>, 'id' | 'account' | 'url' | 'failuresSince' | 'failingSince'>;

/** As the partial indexes have them. */
const CONDITIONS = {
  failing: (before: number) => sql<boolean>`failures_since is not null and failing_since is null and active = 1
    and failures_since <= ${before}`,
  recovered: () => sql<boolean>`recovered_at > failing_since`,
  lapsed: () => sql<boolean>`has_lapsed = 1`,
};
const AT_ONCE = 100;

/** Keeps each endpoint's run of failures. Only its first failure, and the success that ends it, write anything. */
export async function followHealth(transaction: Sql, ended: EndedAttempt[]): Promise<void> {
  const successes = new Map<string, { id: string; at: number }>();
  const failures = new Map<string, { id: string; at: number; lapseBefore: number }>();
  for (const { state, attempt, disableAfterMs } of ended) {
    const { endpointId: id, kind, status, reason } = state;
    if (id === null) continue;
    const at = Date.parse(attempt.startedAt) + attempt.durationMs;
    // A receiver that declines an order is working, and whoever sends a test is watching.
    const isExcused = isTest(state) || (kind === 'submission' && reason === 'rejected');
    const lapseBefore = Math.max(
      failures.get(id)?.lapseBefore ?? 0,
      kind === 'webhook' && disableAfterMs ? at - disableAfterMs : 0,
    );
    if (status === 'success') successes.set(id, { id, at });
    else if (!isExcused) failures.set(id, { id, at, lapseBefore });
  }
  await overRows(
    transaction,
    { id: 'text', at: 'bigint', lapseBefore: 'bigint' },
    inOrder(failures).filter(({ id }) => !successes.has(id)),
    (values) => `
      with given (failed_id, failed_at, lapse_before) as (${values})
      update endpoints set failures_since = coalesce(failures_since, failed_at),
        has_lapsed = case when failures_since <= lapse_before then 1 else 0 end
      from given where id = failed_id and active = 1 and failed_at >= recovered_at
        and (failures_since is null or (has_lapsed = 0 and failures_since <= lapse_before))`,
  );
  await overRows(
    transaction,
    { id: 'text', at: 'bigint' },
    inOrder(successes),
    (values) => `
      with given (served_id, served_at) as (${values})
      update endpoints set failures_since = null, has_lapsed = 0, recovered_at = served_at
      from given where id = served_id and (failures_since is not null or recovered_at <= failing_since)`,
  );
}

/** The same everywhere, so that two transactions do not deadlock. */
function inOrder<T>(byId: Map<string, T>): T[] {
  return [...byId].sort(([a], [b]) => (a < b ? -1 : 1)).map(([, row]) => row);
}

/** The changes in endpoints' health that have yet to be acted on. */
export class Health {
  constructor(private readonly database: Database) {}

  /** Some of the endpoints that need it. `failing` ones have had nothing but failures since before `before`. */
  due(change: keyof typeof CONDITIONS, before: number): Promise<Ailing[]> {
    const query = this.database.sql.selectFrom('endpoints');
    const ailing = query.select(['id', 'account', 'url', 'failuresSince', 'failingSince']);
    return ailing.where(CONDITIONS[change](before)).limit(AT_ONCE).execute();
  }

  /** Notes what the operator has been told, unless another process has been quicker. */
  async noteFailing({ id, failingSince: seen }: Ailing, failingSince: number | null): Promise<void> {
    const update = this.database.sql.updateTable('endpoints').set({ failingSince }).where('id', '=', id);
    await update.where('failingSince', seen === null ? 'is' : '=', seen).execute();
  }

  async noteDeactivated(id: string): Promise<void> {
    await this.database.sql.updateTable('endpoints').set({ hasLapsed: 0 }).where('id', '=', id).execute();
  }

  async noteRecoveryBegun(id: string): Promise<void> {
    const update = this.database.sql.updateTable('endpoints').set({ missedSince: null });
    await update.where('id', '=', id).where('active', '=', 1).execute();
  }
}
