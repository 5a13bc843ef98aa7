import type { Act } from '../core/audit';
import type { Services } from '../sending/services';
import type { Subjects } from '../store/store';

export type Note = (action: Act['action'], target: string, account?: string | null) => Promise<void>;

/** Makes a change, and writes what it notes to the audit trail, in one transaction. */
export function audited<T>(
  { store, actor }: Services,
  change: (store: Subjects, note: Note) => Promise<T>,
): Promise<T> {
  return store.atomically((within) =>
    change(within, (action, target, account = null) => within.audit.add({ actor, action, target, account })),
  );
}
