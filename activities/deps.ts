import type { Kind } from '../src/core/delivery';
import type { Verdict } from '../src/core/verdict';
import type { AccessTokens } from '../src/http/access-tokens';
import type { Sender } from '../src/http/sender';
import type { Slots } from '../src/http/slots';
import type { Services } from '../src/sending/services';
import type { AttemptSupervisor } from './attempt/attempt-supervisor';
import type { KeptOutcomes } from './attempt/kept-outcomes';
import type { BatchRoom } from './batch/batch-room';

export interface AttemptObservation {
  kind: Kind;
  outcome: Verdict['outcome'];
  durationMs: number;
  /** From when it was due until it began. */
  latenessMs: number;
}

export interface ActivityDeps extends Services {
  sender: Sender;
  slots: Slots;
  supervisor: AttemptSupervisor;
  outcomes: KeptOutcomes;
  batchRoom: BatchRoom;
  /** Signs deliveries to a bare `url`. */
  signingSecret: string;
  accessTokens: AccessTokens;
  /** Whether the namespace has our search attributes. */
  searchable: boolean;
  retentionMs: number;
  failingAfterMs: number;
  observeAttempt(observation: AttemptObservation): void;
}
