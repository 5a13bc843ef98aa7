import { signal } from '@preact/signals';

export type Params = Record<string, string | undefined>;

export interface Route {
  path: string;
  params: Params;
}

export const address = signal('');

export function useRoute(): Route {
  const [path, ...query] = address.value.slice(1).split('?');
  const given = [...new URLSearchParams(query.join('?'))].filter(([, value]) => value !== '');
  return { path: path || '/', params: Object.fromEntries(given) };
}

/** "?a=1&b=2" from the parameters that have a value; nothing if none has. */
export function queryString(params: Params): string {
  const given = Object.entries(params).flatMap(([name, value]) => (value ? [[name, value]] : []));
  return given.length > 0 ? `?${new URLSearchParams(given)}` : '';
}

export function linkTo(path: string, params: Params = {}): string {
  return `#${path}${queryString(params)}`;
}

/** The same page with other filters, from its first row. */
export function linkToFiltered({ path, params }: Route, changes: Params): string {
  return linkTo(path, { ...params, ...changes, pages: undefined });
}

// An id holds only characters that are safe in an address.
export const deliveryLink = (id: string): string => linkTo(`/deliveries/${id}`);
export const eventLink = (id: string): string => linkTo(`/events/${id}`);
export const endpointLink = (id: string): string => linkTo(`/endpoints/${id}`);

export function navigate(link: string): void {
  location.hash = link;
}
