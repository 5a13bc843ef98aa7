import { setTimeout } from 'node:timers/promises';
import type { Lane, NotSent } from '../../src/core/attempt-protocol';
import type { DeliveryState } from '../../src/core/delivery';
import { awaitsCall, hasCall } from '../../src/core/line';
import type { Slot } from '../../src/http/slots';
import type { StoredDelivery } from '../../src/store/delivery-log';
import type { ActivityDeps } from '../deps';
import { notSent } from './post';
import type { Target } from './target';

/** A request that is later than this for its time would bunch up with the next ones, so it takes a new time. */
const MAX_LATENESS_MS = 50;
/** A machine that is always late must still send. */
const MAX_RESERVATIONS = 4;

/** Takes one of this worker's slots for the destination. Without one, the delivery joins its line or changes lane. */
export async function takeSlot(
  deps: ActivityDeps,
  { state, hasPlace }: StoredDelivery,
  { destination, maxConcurrency: limit, rateLimit }: Target,
  lane: Lane,
  signal: AbortSignal,
): Promise<{ slot: Slot; needsTurn: boolean } | NotSent> {
  const { lines } = deps.store;
  const stage = hasPlace ? await lines.stageOf(state.id) : undefined;
  const isQueued = stage !== undefined && stage !== 'head';
  const line = isQueued ? undefined : await lines.look(destination);
  const needsTurn = !line || line.stands || line.isHeld || rateLimit !== null;

  const patience = hasCall(stage) ? 'lane' : needsTurn ? 'none' : 'prompt';
  const isFarBack = stage === 'behind' || awaitsCall(stage);
  const slot = isFarBack
    ? undefined
    : await deps.slots.acquire({ destination, limit, lane, isOrder: state.kind === 'submission', patience, signal });
  if (typeof slot === 'object') {
    // The answer that freed the slot may have asked for a pause.
    return { slot, needsTurn: needsTurn || (slot.waited && (await lines.look(destination)).isHeld) };
  }
  if (slot && (!needsTurn || hasCall(stage))) return notSent('busy', { lane: slot });
  // Called at once, it keeps its call while it goes to get a slot; and a long wait for one belongs in the overflow lane.
  return (
    (await takeTurn(deps, state, false)).refusal ?? notSent('busy', { lane: slot ?? (isFarBack ? lane : 'overflow') })
  );
}

/** With a slot in hand, waits until the line lets the request start. Returns why not, if that is not soon. */
export async function awaitTurn(
  deps: ActivityDeps,
  state: DeliveryState,
  { destination }: Target,
  signal: AbortSignal,
): Promise<NotSent | undefined> {
  let missedAt: number | undefined;
  for (let tries = 0; tries < MAX_RESERVATIONS; tries++) {
    const { refusal, sendAt = 0, isPaced } = await takeTurn(deps, state, true, missedAt);
    if (refusal || !isPaced) return refusal;
    if (sendAt > Date.now()) {
      await setTimeout(sendAt - Date.now(), undefined, { signal }).catch(() => {});
      if ((await deps.store.lines.look(destination)).isHeld) return notSent('busy');
    }
    if (Date.now() - sendAt <= MAX_LATENESS_MS) break;
    missedAt = sendAt;
  }
  return undefined;
}

async function takeTurn(
  { store, calls }: ActivityDeps,
  state: DeliveryState,
  hasSlot: boolean,
  missedAt?: number,
): Promise<{ refusal?: NotSent; sendAt?: number; isPaced?: boolean }> {
  const { turn, calls: others } = await store.lines.takeTurn(state, hasSlot, missedAt);
  await calls.send(others);
  if (!turn) return { refusal: notSent('busy') };
  if (!('waitingFor' in turn)) return 'sendAt' in turn ? turn : {};
  const { waitingFor, wakeAt } = turn;
  const waitMs = wakeAt === undefined ? 0 : Math.max(1, Math.ceil(wakeAt - Date.now()));
  // The call begins a workflow task anyway, so a webhook's attempt may as well run inside it.
  return { refusal: notSent('line', { waitingFor, waitMs, lane: state.kind === 'webhook' ? 'local' : 'main' }) };
}
