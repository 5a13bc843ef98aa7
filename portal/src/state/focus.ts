/** A button that has done its work may leave the page, and the keyboard would then start again from the top. */
export function keepFocusNearby(): void {
  let nearby: (Element | null | undefined)[] = [];
  addEventListener('focusin', ({ target }) => {
    if (!(target instanceof HTMLElement) || target.closest('dialog')) return;
    const row = target.closest('tr');
    nearby = [target, row?.querySelector('a'), row?.closest('table'), document.querySelector('main')];
  });
  new MutationObserver(() => {
    if (document.activeElement !== document.body || nearby[0]?.isConnected) return;
    const next = nearby.find((element) => element?.isConnected);
    if (next instanceof HTMLElement) next.focus({ preventScroll: true });
  }).observe(document.body, { childList: true, subtree: true });
}
