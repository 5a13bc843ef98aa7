import { useLayoutEffect, useState } from 'preact/hooks';

/** A value that lives outside the component tree. */
export class Store<T> {
  private readonly listeners = new Set<(value: T) => void>();

  constructor(public value: T) {}

  set(value: T): void {
    this.value = value;
    for (const listener of this.listeners) listener(value);
  }

  subscribe(listener: (value: T) => void): () => void {
    this.listeners.add(listener);
    return () => this.listeners.delete(listener);
  }
}

export function useStore<T>(store: Store<T>): T {
  const [, rerender] = useState(store.value);
  useLayoutEffect(() => store.subscribe(rerender), [store]);
  return store.value;
}
