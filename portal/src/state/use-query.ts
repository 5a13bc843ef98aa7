import { QueryClient, useQuery as useTanstackQuery } from '@tanstack/preact-query';
import { SECOND } from '../../../src/core/time';

const REFRESH_MS = 3 * SECOND;

export interface Query<T> {
  /** Stays while a refresh fails. */
  data?: T;
  error?: Error | null;
}

/** A failure shows at once, and the next refresh is its retry. */
export const queries = new QueryClient({ defaultOptions: { queries: { retry: false, networkMode: 'always' } } });

/** Also drops answers that were asked for before an action, which would overwrite those from after it. */
export function refreshQueries(): void {
  void queries.invalidateQueries({ predicate: ({ meta, state }) => !meta?.isOnce || state.status === 'error' });
}

/**
 * Loads whenever `key` changes, and again `refreshMs` after each answer while the tab is visible. With a `refreshMs` of
 * null it loads once, and is forgotten with its page.
 */
export function useQuery<T>(
  key: unknown[],
  load: (signal: AbortSignal) => Promise<T>,
  refreshMs: ((data: T) => number | false) | null = () => REFRESH_MS,
): Query<T> {
  const { data, error } = useTanstackQuery(
    {
      queryKey: key,
      queryFn: ({ signal }) => load(signal),
      refetchInterval: ({ state }) =>
        state.error || state.data === undefined ? REFRESH_MS : (refreshMs?.(state.data) ?? false),
      ...(refreshMs === null && { meta: { isOnce: true }, gcTime: 0, refetchOnWindowFocus: false }),
    },
    queries,
  );
  return { data, error };
}
