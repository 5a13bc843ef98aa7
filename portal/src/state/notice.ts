import { signal } from '@preact/signals';

export interface Notice {
  text: string;
  isError?: boolean;
  link?: string;
}

/** The outcome of the latest action. */
export const notice = signal<Notice | null>(null);
