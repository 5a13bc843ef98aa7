const positions = new Map<string, number>();
let entry = '';

/** Call this as the address changes. It notes where the page that is left was, under its history entry. */
export function enterHistoryEntry(): void {
  positions.set(entry, scrollY);
  if (!history.state?.entry) history.replaceState({ entry: `${Date.now()} ${Math.random()}` }, '');
  entry = history.state.entry;
}

/** To the top of a new page, or to where Back finds one that was left. */
export function restoreScroll(): void {
  scrollTo(0, positions.get(entry) ?? 0);
}

history.scrollRestoration = 'manual';
