import type { OperatorKey, Role } from '../core/access';
import { notFound } from '../core/errors';
import type { Services } from '../sending/services';
import { audited } from './audited';

export class KeyOperations {
  constructor(private readonly services: Services) {}

  /** The only time that `key` is told. */
  create(name: string, role: Role): Promise<OperatorKey & { key: string }> {
    return audited(this.services, async ({ keys }, note) => {
      const issued = await keys.issue(name, role);
      await note('key.create', issued.id);
      return issued;
    });
  }

  delete(id: string): Promise<void> {
    return audited(this.services, async ({ keys }, note) => {
      if (!(await keys.delete(id))) throw notFound('key', id);
      await note('key.delete', id);
    });
  }
}
