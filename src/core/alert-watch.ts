import { SECOND } from './time';

/** How long a watch lets failures gather before it looks at them. */
export const GATHER_MS = 5 * SECOND;

/** An endpoint, or for deliveries to a bare `url`, one account's deliveries to one host. */
export interface WatchedDestination {
  key: string;
  endpointId: string | null;
  account: string | null;
  url: string | null;
}

export interface Review {
  reported: boolean;
  /** Something is left to report or to decide, even if nothing more happens. */
  unfinished: boolean;
}
