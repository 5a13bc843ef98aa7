import { Store } from './store';

export interface Notice {
  text: string;
  isError?: boolean;
  link?: string;
}

/** The outcome of the latest action. */
export const notice = new Store<Notice | null>(null);
