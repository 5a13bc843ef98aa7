// What a delivery's workflow and its activities say to each other. These shapes are stored in running workflows'
// histories: add optional fields, and change no others.
import type { Known } from './agreement';
import type { Attempt, DeliveryState, Kind, WaitingFor } from './delivery';
import type { Policy } from './policy-schema';
import type { DeliveryRequest } from './request';
import { MINUTE, SECOND } from './time';

/** Where an attempt runs: inside the workflow task, on the main task queue, or on the overflow queue. */
export type Lane = 'local' | 'main' | 'overflow';

/** How long a called attempt may wait in each lane for a slot. Any other waits for a second at most. */
export const LANE_WAIT_MS: Record<Lane, number> = { local: SECOND, main: SECOND, overflow: 10 * MINUTE };

/** No request begins on a look at the log that is older than this. */
export const FRESH_LOOK_MS = SECOND;

/** Each heartbeat is a write in Temporal, so the long requests of the overflow lane beat more slowly. */
export const HEARTBEAT_TIMEOUT_MS = { main: 10 * SECOND, overflow: 30 * SECOND } as const;

export function heartbeatIntervalMs(timeoutMs: number): number {
  return timeoutMs > HEARTBEAT_TIMEOUT_MS.main ? timeoutMs * 0.6 : timeoutMs * 0.4;
}

/** A run's argument: a request, or word to take the delivery from the log. */
export type DeliveryInput = Partial<DeliveryRequest> & {
  /** Start a new round, even after a success. */
  redrive?: boolean;
  /** Carry on from the stored state. */
  resume?: boolean;
};

export interface AdmitInput {
  id: string;
  kind: Kind;
  /** When the run began. */
  startedAt: string;
  /** The run's argument, not yet checked. */
  input: unknown;
  /** What the run knows already, unless this is its beginning. */
  known?: Known;
  /** The run's id before any Reset. */
  originalRunId?: string;
  /** From the last {@link NotSent}. */
  voidMark?: number;
}

export interface Admission {
  state: DeliveryState;
  policy: Policy;
  notify: DeliveryRequest['notify'];
  /** How long until the next attempt is due. */
  waitMs: number;
  /** Whether the namespace has our search attributes. */
  searchable: boolean;
  /** The run was Reset to before this step, so what it was asked to do has been done once. */
  isRerun?: boolean;
  /** Its sender is asking the run whether it has its place, and a local attempt would hold up the answer. */
  isAwaited?: boolean;
  /** This run took the delivery over from a batch, and is the first that it has. */
  isFromBatch?: boolean;
  /** The run's input is large, and a worker would keep it in memory for as long as the run is in its cache. */
  isBulky?: boolean;
}

export interface AttemptInput {
  id: string;
  /** The revision that the workflow knows. If the log is past it, the attempt has been made already. */
  revision: number;
  lane: Lane;
}

interface Outcome {
  /** How long to wait, and where to go, for the next try. */
  waitMs: number;
  lane: Lane;
}

/** The delivery has moved on: an attempt ended, now or earlier, or none can be made. */
export interface Advanced extends Outcome {
  type: 'advanced';
  state: DeliveryState;
  /** This very call made an attempt. */
  attempted?: boolean;
  /** Present if the log could not be written. The workflow records it. */
  unrecorded?: Attempt;
  /** Only in the histories of release 0.1.0, whose runs announced their endpoint's recovery. */
  recovered?: boolean;
}

/** Nothing was sent and no attempt was used. */
export interface NotSent extends Outcome {
  type: 'not_sent';
  /**
   * `line`: it has a place in its destination's line, and waits for a call; or if `waitMs` is not 0, that long at most.
   * `missing`: the log lacks the delivery or its latest changes, as after a restore from a backup.
   */
  cause: 'line' | 'busy' | 'error' | 'missing';
  waitingFor?: WaitingFor;
  error?: string;
  /** The receiver refused a token that it had taken before, and the next try gets a new one. */
  isTokenRevoked?: boolean;
  /** A "sending" mark that may have reached the log although no request followed it. */
  voidMark?: number;
}

export type AttemptResult = Advanced | NotSent;
