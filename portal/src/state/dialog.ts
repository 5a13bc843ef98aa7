import { signal } from '@preact/signals';
import type { VNode } from 'preact';

/**
 * The open dialogs. They live above the page, so that a refresh can neither remove one nor change what it
 * is about while the user reads it.
 */
export const dialogs = signal<{ id: number; element: VNode }[]>([]);

let lastId = 0;

export function openDialog(element: VNode): void {
  dialogs.value = [...dialogs.value, { id: ++lastId, element }];
}
