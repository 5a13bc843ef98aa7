import { linkTo, type Route } from './route';

/** Cursors only lead onward, so the address keeps those of all the pages that led here. */
export function cursorsOf({ params }: Route): string[] {
  return params.pages?.split(' ') ?? [];
}

export function linkToPage({ path, params }: Route, cursors: string[]): string {
  return linkTo(path, { ...params, pages: cursors.join(' ') });
}
