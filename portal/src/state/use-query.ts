import { useEffect, useState } from 'preact/hooks';
import { SECOND } from '../../../src/core/time';
import { Store } from './store';

const REFRESH_MS = 3 * SECOND;

export interface Query<T> {
  /** Stays while a refresh fails. */
  data?: T;
  error?: Error;
}

const refreshRequests = new Store(undefined);

export function refreshQueries(): void {
  refreshRequests.set(undefined);
}

document.addEventListener('visibilitychange', () => document.hidden || refreshQueries());

/**
 * Loads whenever `key` changes, and again `refreshMs` after each answer while the tab is visible.
 * With a `refreshMs` of null the answer is final.
 */
export function useQuery<T>(
  key: string,
  load: (signal: AbortSignal) => Promise<T>,
  refreshMs: (data: T) => number | null = () => REFRESH_MS,
): Query<T> {
  const [state, setState] = useState<Query<T> & { key: string }>({ key });

  useEffect(() => {
    let latest = new AbortController();
    let timer: ReturnType<typeof setTimeout> | undefined;
    let data: T | undefined;

    function stop(): void {
      latest.abort();
      clearTimeout(timer);
    }

    async function refresh(): Promise<void> {
      // An answer that was asked for before an action must not overwrite one from after it.
      stop();
      latest = new AbortController();
      const { signal } = latest;
      const outcome: Query<T> = await load(signal).then(
        (loaded) => ({ data: loaded }),
        (error: Error) => ({ data, error }),
      );
      if (signal.aborted) return;
      data = outcome.data;
      setState({ key, ...outcome });
      const waitMs = outcome.error || data === undefined ? REFRESH_MS : refreshMs(data);
      if (waitMs === null) unsubscribe();
      else timer = setTimeout(() => document.hidden || refresh(), waitMs);
    }

    const unsubscribe = refreshRequests.subscribe(() => void refresh());
    void refresh();
    return () => {
      unsubscribe();
      stop();
    };
  }, [key]);

  return state.key === key ? state : {};
}
