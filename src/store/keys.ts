import { randomBytes } from 'node:crypto';
import type { OperatorKey, Role } from '../core/access';
import { randomId, sha256 } from '../core/ids';
import { toIso } from '../core/time';
import type { Database } from './database';
import type { Row } from './tables';

export const KEY_PREFIX = 'prk_';

/** The operator's named keys. Only their hashes are stored. */
export class Keys {
  constructor(private readonly database: Database) {}

  async issue(name: string, role: Role): Promise<OperatorKey & { key: string }> {
    const key = KEY_PREFIX + randomBytes(32).toString('base64url');
    const row = { id: randomId('key'), name, role, hash: sha256(key), createdAt: Date.now() };
    await this.database.sql.insertInto('operatorKeys').values(row).execute();
    return { ...toKey(row), key };
  }

  async find(key: string): Promise<OperatorKey | undefined> {
    const query = this.database.sql.selectFrom('operatorKeys').selectAll();
    const row = await query.where('hash', '=', sha256(key)).executeTakeFirst();
    return row && toKey(row);
  }

  /** Newest first. */
  async list(): Promise<OperatorKey[]> {
    return (await this.database.sql.selectFrom('operatorKeys').selectAll().orderBy('id', 'desc').execute()).map(toKey);
  }

  /** Returns false if there was none. */
  async delete(id: string): Promise<boolean> {
    const deletion = this.database.sql.deleteFrom('operatorKeys').where('id', '=', id);
    return (await deletion.executeTakeFirst()).numDeletedRows > 0;
  }
}

function toKey({ id, name, role, createdAt }: Row<'operatorKeys'>): OperatorKey {
  return { id, name, role, createdAt: toIso(createdAt) };
}
