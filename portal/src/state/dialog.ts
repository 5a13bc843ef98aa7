import type { VNode } from 'preact';
import { Store } from './store';

/**
 * The open dialogs. They live above the page, so that a refresh can neither remove one nor change what it
 * is about while the user reads it.
 */
export const dialogs = new Store<{ id: number; element: VNode }[]>([]);

let lastId = 0;

export function openDialog(element: VNode): void {
  dialogs.set([...dialogs.value, { id: ++lastId, element }]);
}
