import type { ExpressionBuilder, Generated, Kysely, Selectable } from 'kysely';
import type { Access, Role } from '../core/access';
import type { Act } from '../core/audit';
import type { AttemptErrorCode, DeliveryState, Reason, WaitingFor } from '../core/delivery';
import type { Stage } from '../core/line';

// Times are milliseconds since the epoch, flags are 0 or 1, and JSON is text, so that both databases read alike.
// Column names are snake_case in SQL.

/** The fields of a delivery's state that have another type in SQL. */
interface StoredOtherwise {
  nextAttemptAt: number | null;
  expiresAt: number | null;
  mayHaveArrived: number;
  /** Set before an order is posted and cleared with its outcome: a mark that stays shows a lost attempt. */
  sendingSince: number | null;
  result: string | null;
  createdAt: number;
  updatedAt: number;
}

export interface Tables {
  meta: { name: string; value: string };
  accounts: { id: string; webhooksSupported: number };
  tokens: { hash: string; account: string; access: Access; expiresAt: number };
  operatorKeys: { id: string; name: string; role: Role; hash: string; createdAt: number };
  audit: Act & { id: string; createdAt: number };
  /** For good: the id of each delivery and event that was erased, and a hash for each erasure's scope. */
  tombstones: { name: string; erasedAt: number };
  /** Workflows whose histories hold something erased, until Temporal has deleted them. */
  doomedRuns: { workflowId: string };
  eventTypes: { name: string; description: string; example: string | null };
  endpoints: {
    id: string;
    account: string;
    url: string;
    eventTypes: string | null;
    filter: string | null;
    description: string | null;
    metadata: string;
    locked: number;
    merchantGuarded: number;
    deactivation: string | null;
    /** In lower case, since the engines' own folding stops at ASCII or depends on a locale. */
    searchText: string;
    policy: string | null;
    maxAttempts: number | null;
    headerNames: string;
    credentials: Buffer;
    active: number;
    rateLimit: number | null;
    maxConcurrency: number | null;
    /** The first failure since its last success. */
    failuresSince: number | null;
    /** That time as the operator was told it. They are told of the recovery once `recoveredAt` is later. */
    failingSince: number | null;
    recoveredAt: Generated<number>;
    /** 1 from the failure that passed a policy's `disableAfterMs`, until it has been deactivated. */
    hasLapsed: Generated<number>;
    missedSince: number | null;
    createdAt: number;
    updatedAt: number;
  };
  /** The account that each endpoint id was first created for. A row outlives its endpoint. */
  endpointOwners: { id: string; account: string };
  deliveries: Omit<DeliveryState, keyof StoredOtherwise | 'waitingFor'> &
    StoredOtherwise & {
      /** The condition of a retry that was accepted, until its run has acted on it. */
      pendingRetry: string | null;
      /** For an end that no run will announce: 1 until upkeep has done so, then 0. */
      announcementOwed: number | null;
      /** 1 while it has a row in `places`, so that the others never have to look there. */
      hasPlace: number | null;
      /** Upkeep found its run open, and passes over it until this time or its next change. */
      lookAgainAt: number | null;
      /** The workflow of the batch that it came in, which owns it until `takenAt`. */
      batchId: string | null;
      /** Until then, its batch may have a request under way. */
      claimedUntil: number | null;
      /** The start of the run that took it over. */
      takenAt: number | null;
      /** The round in which a cancel was last accepted. */
      cancelAskedIn: number | null;
    };
  events: {
    id: string;
    account: string;
    eventType: string;
    reference: string | null;
    orderingKey: string | null;
    contentType: string | null;
    traceparent: string | null;
    recipientCount: number;
    createdAt: number;
    /** A line for each, with the ids of the delivery and of the endpoint, so that SQL can add one. */
    recipients: string;
    replays: Generated<string>;
    body: Buffer;
  };
  /** A destination's pace. Its row is the lock for every change to its places. */
  lines: {
    destination: string;
    heldUntil: Generated<number>;
    lastStartAt: Generated<number>;
    silentMs: Generated<number>;
    bottleneck: Generated<WaitingFor>;
    touchedAt: number;
  };
  places: {
    deliveryId: string;
    destination: string;
    stage: Stage;
    /** A line is in the order of these two. */
    rank: number;
    dueAt: number;
    calledAt: Generated<number>;
    orderingKey: string | null;
    /** Among the places with its key. */
    position: Generated<number>;
  };
  /** What never changes, apart from the row above so that a change of status does not rewrite the body. */
  requests: { deliveryId: string; options: string; body: Buffer };
  attempts: {
    deliveryId: string;
    round: number;
    number: number;
    url: string;
    startedAt: number;
    durationMs: number;
    statusCode: number | null;
    errorCode: AttemptErrorCode | null;
    errorMessage: string | null;
    mayHaveArrived: number;
    location: string | null;
    responseBody: Buffer | null;
  };
  /** Attempts by the hour, so that a chart costs the same however long the log is. */
  endpointStats: {
    endpointId: string;
    hour: number;
    shard: number;
    successes: number;
    failures: number;
    durationMs: number;
    lastSuccessAt: number;
  };
  /** Which jobs there are. Their progress is their workflows' to tell. */
  jobs: {
    id: string;
    type: string;
    account: string | null;
    byToken: number;
    hasEnded: number;
    scope: string | null;
    createdAt: number;
  };
  /** Recent permanent failures, from which alerts are made. */
  failures: { deliveryId: string; round: number; destination: string; reason: Reason; at: number; reported: number };
}

export type Sql = Kysely<Tables>;
export type Row<Table extends keyof Tables> = Selectable<Tables[Table]>;
export type Expressions<Table extends keyof Tables> = ExpressionBuilder<Tables, Table>;
