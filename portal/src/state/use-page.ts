import type { Page } from '../../../src/core/page';
import { cursorsOf } from './paging';
import { type Params, useRoute } from './route';
import { type Query, useQuery } from './use-query';

/** The page of a list that the address names. */
export function usePage<T>(
  list: (filter: Params, signal: AbortSignal) => Promise<Page<T>>,
  filter: Params,
): Query<Page<T>> {
  const route = useRoute();
  const { path } = route;
  const asked = { ...filter, cursor: cursorsOf(route).at(-1) };
  return useQuery([path, asked], (signal) => list(asked, signal));
}
