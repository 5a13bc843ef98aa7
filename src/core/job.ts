export const JOB_STATUSES = ['running', 'completed', 'stopped'] as const;

export const JOB_TYPES = ['bulkRetry', 'eventReplay', 'erasure'] as const;

/** The progress of a bulk retry, a replay or an erasure. */
export interface Job {
  id: string;
  type: (typeof JOB_TYPES)[number];
  status: (typeof JOB_STATUSES)[number];
  account: string | null;
  /** How many deliveries or events matched when the job began. */
  matched: number;
  /** How many it has retried, sent or erased. */
  retried: number;
  /** How many it has passed over because their endpoint or account takes no deliveries. */
  blocked: number;
}

export interface StartedJob {
  /** Null for a dry run, or if there was nothing to recover. */
  jobId: string | null;
  matched: number;
}

/** A job as it is read. */
export interface JobReport extends Job {
  /** How many deliveries in its scope, changed since it began, have yet to end their first attempt. */
  waiting: number;
  createdAt: string;
}

/** The argument of a job's workflow, which carries its progress from one run to the next. */
export interface JobInput<Filter> extends Pick<Job, 'matched' | 'retried'> {
  filter: Filter;
  ratePerSecond: number;
  blocked?: number;
  /** When it was asked for. */
  askedAt?: string;
  /** Who asked for it. */
  by?: string;
  /** It slows down while the worker is busy. */
  yields?: boolean;
  cursor?: string;
}

export interface JobPace {
  gapMs: number;
  yields?: boolean;
}

export interface ReplayFilter {
  endpointId: string;
  account: string;
  since: string;
  until: string;
}
