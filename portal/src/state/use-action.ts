import { useRef, useState } from 'preact/hooks';
import { refreshQueries } from './use-query';

export interface Action {
  isBusy: boolean;
  /** Does nothing while an earlier call is under way. */
  run(change: () => Promise<unknown>): Promise<void>;
}

/** Makes one change at a time, and then refreshes what the page shows. */
export function useAction(onError: (message: string) => void): Action {
  const [isBusy, setBusy] = useState(false);
  // State would lag behind the second half of a double click.
  const isRunning = useRef(false);

  async function run(change: () => Promise<unknown>): Promise<void> {
    if (isRunning.current) return;
    isRunning.current = true;
    setBusy(true);
    await change().catch((error: Error) => onError(error.message));
    isRunning.current = false;
    setBusy(false);
    refreshQueries();
  }

  return { isBusy, run };
}
