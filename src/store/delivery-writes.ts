// The log's two writes. Each takes a set of deliveries, and a single one is a set of one.
import type { Act } from '../core/audit';
import { type Attempt, type DeliveryState, isSettled } from '../core/delivery';
import { type Call, destinationOf } from '../core/line';
import { addAct } from './audit';
import {
  ATTEMPT_COLUMNS,
  CHANGING_COLUMNS,
  fromAttempt,
  fromState,
  IDENTITY_COLUMNS,
  type RequestOptions,
  toPresentState,
} from './delivery-rows';
import { countAttempts } from './endpoint-stats';
import { followHealth } from './health';
import { followChanges } from './lines';
import { LockedLines } from './locked-line';
import { columnName, insertRows, namesOf, overIds, overRows } from './sets';
import type { Row, Sql } from './tables';
import { addTombstones, erasedAmong } from './tombstones';

export interface NewDelivery {
  state: DeliveryState;
  options: RequestOptions;
  body: Buffer;
  /** The attempt that led to `state`, for one that is written back. */
  attempt?: Attempt;
}

/** What is written together with a change of state. */
export interface Companions {
  /** The attempt that led to it. */
  attempt?: Attempt;
  /** Until when that attempt's answer holds the whole destination. */
  holdUntil?: number;
  /** Of that attempt's policy. */
  disableAfterMs?: number | null;
  /** The retries and cancels that led to it. */
  acts?: Pick<Act, 'actor' | 'action'>[];
  options?: RequestOptions;
  owesAnnouncement?: boolean;
}

export interface Change extends Companions {
  /** Where the writer saw the log stand. */
  seen: Pick<DeliveryState, 'revision' | 'sendingSince'>;
  next: DeliveryState;
}

const NEW_COLUMNS = { ...IDENTITY_COLUMNS, ...CHANGING_COLUMNS, hasPlace: 'integer', batchId: 'text' } as const;
const REQUEST_COLUMNS = { deliveryId: 'text', options: 'text', body: 'bytea' } as const;

/** Returns the ids that were free, which an erased one's never is. Places under an ordering key are given in the order of `deliveries`. */
export async function insertDeliveries(
  transaction: Sql,
  deliveries: NewDelivery[],
  batchId?: string,
): Promise<Set<string>> {
  const joinsKey = (state: DeliveryState) => Boolean(state.orderingKey) && !isSettled(state);
  const rows = deliveries.map(({ state }) =>
    Object.assign(fromState(state), { hasPlace: joinsKey(state) ? 1 : null, batchId }),
  );
  const added = await insertRows<(typeof rows)[number], { id: string }>(
    transaction,
    'deliveries',
    NEW_COLUMNS,
    rows,
    'on conflict do nothing returning id',
  );
  const ids = new Set(added.map(({ id }) => id));
  // After the insert, which waits for an erasure that is just deleting the same row.
  const erased = await erasedAmong(
    transaction,
    rows.filter(({ id }) => ids.has(id)),
  );
  await overIds(transaction, erased, (list) => `delete from deliveries where id in ${list}`);
  await addTombstones(transaction, [...erased]);
  for (const id of erased) ids.delete(id);
  const fresh = deliveries.filter(({ state }) => ids.has(state.id));
  const requests = fresh.map(({ state, options, body }) => ({
    deliveryId: state.id,
    options: JSON.stringify(options),
    body,
  }));
  await insertRows(transaction, 'requests', REQUEST_COLUMNS, requests);

  const ordered = fresh.map(({ state }) => state).filter(joinsKey);
  await withAttempts(transaction, fresh, async () => {
    const lines = await LockedLines.lock(transaction, ordered.map(destinationOf));
    for (const state of ordered) await lines.of(state).joinKey(state);
  });
  return ids;
}

const CHANGE_COLUMNS = {
  id: 'text',
  seenRevision: 'integer',
  seenMark: 'bigint',
  announcementOwed: 'integer',
  ...CHANGING_COLUMNS,
} as const;
const ASSIGNMENTS = [...Object.keys(CHANGING_COLUMNS), 'announcementOwed']
  .map(columnName)
  // A doubt is for good, whatever the writer knew.
  .map((name) => `${name} = ${name === 'may_have_arrived' ? `${name} | ` : ''}new_${name}`)
  .join(', ');

type Changed = Pick<
  Row<'deliveries'>,
  'id' | 'account' | 'orderingKey' | 'mayHaveArrived' | 'pendingRetry' | 'hasPlace'
>;

/** Returns what the log holds of each delivery that it has changed, and the calls that follow in their lines. */
export async function changeDeliveries(
  transaction: Sql,
  changes: Change[],
): Promise<{ states: Map<string, DeliveryState>; calls: Call[] }> {
  const given = changes.map(({ seen, next, owesAnnouncement }) =>
    Object.assign(fromState(next), {
      seenRevision: seen.revision,
      seenMark: seen.sendingSince ? Date.parse(seen.sendingSince) : 0,
      announcementOwed: owesAnnouncement ? 1 : null,
    }),
  );
  const rows = await overRows<(typeof given)[number], Changed>(
    transaction,
    CHANGE_COLUMNS,
    given,
    (values) => `
      with given (${namesOf(CHANGE_COLUMNS, 'new_')}) as (${values})
      update deliveries set ${ASSIGNMENTS}, look_again_at = null, claimed_until = null
      from given
      where id = new_id and revision = new_seen_revision and coalesce(sending_since, 0) = new_seen_mark
      returning id, account, ordering_key, may_have_arrived, pending_retry, has_place`,
  );
  const byId = new Map(rows.map((row) => [row.id, row]));
  const made = changes.flatMap(({ seen, next, attempt, holdUntil, disableAfterMs, acts, options }) => {
    const row = byId.get(next.id);
    if (!row) return [];
    const { account, orderingKey, pendingRetry } = row;
    const state = {
      ...next,
      account,
      orderingKey,
      waitingFor: null,
      sendingSince: next.sendingSince ?? null,
      mayHaveArrived: row.mayHaveArrived === 1,
    };
    return [
      {
        state,
        attempt,
        holdUntil,
        disableAfterMs,
        acts,
        options,
        pendingRetry,
        hasPlace: row.hasPlace === 1,
        isNew: state.revision !== seen.revision,
      },
    ];
  });

  for (const { state, options, pendingRetry, acts = [] } of made) {
    for (const act of acts) await addAct(transaction, { ...act, target: state.id, account: state.account });
    if (pendingRetry !== null) await dropSpentRetry(transaction, { ...fromState(state), pendingRetry });
    if (!options) continue;
    await transaction
      .updateTable('requests')
      .set({ options: JSON.stringify(options) })
      .where('deliveryId', '=', state.id)
      .execute();
  }
  const moved = made.filter(({ isNew }) => isNew);
  const calls = await withAttempts(transaction, made, () => followChanges(transaction, moved));
  return { states: new Map(made.map(({ state }) => [state.id, state])), calls };
}

/** A retry that has taken effect, or lapsed, must not show again when a later state happens to meet its condition. */
export async function dropSpentRetry(transaction: Sql, row: Parameters<typeof toPresentState>[0]): Promise<void> {
  if (row.pendingRetry === null || toPresentState(row).round > row.round) return;
  await transaction.updateTable('deliveries').set({ pendingRetry: null }).where('id', '=', row.id).execute();
}

/** An answer that comes late takes the place of the entry that gave it up for lost. */
const OVER_LOST_ATTEMPT = `on conflict (delivery_id, round, number) do update set (${namesOf(ATTEMPT_COLUMNS)}) = (${namesOf(ATTEMPT_COLUMNS, 'excluded.')})`;

/**
 * Adds the deliveries' attempts around the work on their lines. Everybody locks endpoints before lines, and the counts
 * come last, since every batch to an endpoint waits for that row until this commits.
 */
async function withAttempts<T>(
  transaction: Sql,
  deliveries: (Companions & { state: DeliveryState })[],
  moveInLines: () => Promise<T>,
): Promise<T> {
  const ended = deliveries.flatMap(({ state, attempt, disableAfterMs }) =>
    attempt ? [{ state, attempt, disableAfterMs }] : [],
  );
  const rows = ended.map(({ state, attempt }) => fromAttempt(state.id, attempt));
  await insertRows(transaction, 'attempts', ATTEMPT_COLUMNS, rows, OVER_LOST_ATTEMPT);
  await followHealth(transaction, ended);
  const result = await moveInLines();
  await countAttempts(transaction, ended);
  return result;
}

export async function addMissingAttempt(transaction: Sql, state: DeliveryState, attempt: Attempt): Promise<void> {
  const { round, number } = attempt;
  const attempts = transaction.selectFrom('attempts').select('round').where('deliveryId', '=', state.id);
  const isThere = await attempts.where('round', '=', round).where('number', '=', number).executeTakeFirst();
  if (!isThere) await withAttempts(transaction, [{ state, attempt }], async () => {});
}
