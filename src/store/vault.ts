import { createCipheriv, createDecipheriv, hkdfSync, randomBytes } from 'node:crypto';
import { PostriderError } from '../core/errors';
import type { Database } from './database';

const CIPHER = 'aes-256-gcm';
const NONCE_BYTES = 12;
const TAG_BYTES = 16;
const KEY_CHECK = 'key_check';

type Connection = Pick<Database, 'engine' | 'sql'>;

/**
 * Encrypts values at rest, as nonce, tag and ciphertext. Each is bound to its owner's id, so rows cannot be swapped.
 *
 * The database holds a check value for each key that its rows may be under, and the last says which one seals. So a
 * process that has been given a new key goes on writing what the others can read, until a rekey begins.
 */
export class Vault {
  private readonly keys: Buffer[];
  private readonly newest: Buffer;

  constructor(encryptionKey: string, oldKeys: readonly string[] = []) {
    const derive = (text: string) => Buffer.from(hkdfSync('sha256', text, '', 'postrider credentials', 32));
    this.newest = derive(encryptionKey);
    this.keys = [this.newest, ...oldKeys.map(derive)];
  }

  /** In a transaction, which a rekey then waits for. */
  async seal(connection: Connection, owner: string, value: unknown): Promise<Buffer> {
    const check = (await readChecks(connection, 'share')).at(-1) ?? '';
    return seal(this.keyFor(check), owner, value);
  }

  open<T>(owner: string, bytes: Buffer): T {
    for (const key of this.keys) {
      const text = open(key, owner, bytes);
      if (text !== undefined) return JSON.parse(text);
    }
    throw lacksKey();
  }

  /** The value under the newest key; undefined if it is so already. */
  resealed(owner: string, bytes: Buffer): Buffer | undefined {
    return open(this.newest, owner, bytes) ? undefined : seal(this.newest, owner, this.open(owner, bytes));
  }

  /** Gives a new database its key. */
  async adopt({ sql }: Connection): Promise<void> {
    const insert = sql.insertInto('meta').values({ name: KEY_CHECK, value: this.newCheck() });
    await insert.onConflict((conflict) => conflict.doNothing()).execute();
  }

  /** Refuses keys other than the database's, which would otherwise show only when an attempt cannot sign. */
  async assertMatches(connection: Connection): Promise<void> {
    for (const check of await readChecks(connection)) this.keyFor(check);
  }

  /** Has the newest key seal from now on. Returns false if it is the only one in use already. */
  async beginRekey(connection: Connection): Promise<boolean> {
    const others = (await readChecks(connection, 'update')).filter((check) => this.keyFor(check) !== this.newest);
    await writeChecks(connection, [...others, this.newCheck()]);
    return others.length > 0;
  }

  /** Once no row is under another key. */
  async endRekey(connection: Connection): Promise<void> {
    const check = (await readChecks(connection, 'update')).at(-1) ?? '';
    if (this.keyFor(check) !== this.newest) {
      throw new PostriderError('invalid_state', 'A rekey to another key has begun meanwhile. Let that one finish.');
    }
    await writeChecks(connection, [check]);
  }

  private newCheck(): string {
    return seal(this.newest, KEY_CHECK, true).toString('base64');
  }

  private keyFor(check: string): Buffer {
    const key = this.keys.find((each) => open(each, KEY_CHECK, Buffer.from(check, 'base64')));
    if (!key) throw lacksKey();
    return key;
  }
}

function lacksKey(): PostriderError {
  return new PostriderError(
    'invalid_settings',
    'POSTRIDER_ENCRYPTION_KEY is not the key that this database is encrypted with. Set it to that key. While you replace a key, give the old one in POSTRIDER_OLD_ENCRYPTION_KEYS too, until `postrider rekey` has finished.',
  );
}

async function readChecks({ engine, sql }: Connection, lock?: 'share' | 'update'): Promise<string[]> {
  let query = sql.selectFrom('meta').select('value').where('name', '=', KEY_CHECK);
  if (lock && engine === 'postgres') query = lock === 'share' ? query.forShare() : query.forUpdate();
  return (await query.executeTakeFirstOrThrow()).value.split(' ');
}

async function writeChecks({ sql }: Connection, checks: string[]): Promise<void> {
  await sql
    .updateTable('meta')
    .set({ value: checks.join(' ') })
    .where('name', '=', KEY_CHECK)
    .execute();
}

function seal(key: Buffer, owner: string, value: unknown): Buffer {
  const nonce = randomBytes(NONCE_BYTES);
  const cipher = createCipheriv(CIPHER, key, nonce).setAAD(Buffer.from(owner));
  const sealed = Buffer.concat([cipher.update(JSON.stringify(value)), cipher.final()]);
  return Buffer.concat([nonce, cipher.getAuthTag(), sealed]);
}

/** Undefined if it was sealed with another key. */
function open(key: Buffer, owner: string, bytes: Buffer): string | undefined {
  const decipher = createDecipheriv(CIPHER, key, bytes.subarray(0, NONCE_BYTES))
    .setAAD(Buffer.from(owner))
    .setAuthTag(bytes.subarray(NONCE_BYTES, NONCE_BYTES + TAG_BYTES));
  try {
    return Buffer.concat([decipher.update(bytes.subarray(NONCE_BYTES + TAG_BYTES)), decipher.final()]).toString();
  } catch {
    return undefined;
  }
}
