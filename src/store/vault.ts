import { createCipheriv, createDecipheriv, hkdfSync, randomBytes } from 'node:crypto';
import { PostriderError } from '../core/errors';
import type { Database } from './database';

const CIPHER = 'aes-256-gcm';
const NONCE_BYTES = 12;
const TAG_BYTES = 16;

/** Encrypts values at rest, as nonce, tag and ciphertext. Each is bound to its owner's id, so rows cannot be swapped. */
export class Vault {
  private readonly key: Buffer;

  constructor(encryptionKey: string) {
    this.key = Buffer.from(hkdfSync('sha256', encryptionKey, '', 'postrider credentials', 32));
  }

  seal(owner: string, value: unknown): Buffer {
    const nonce = randomBytes(NONCE_BYTES);
    const cipher = createCipheriv(CIPHER, this.key, nonce).setAAD(Buffer.from(owner));
    const sealed = Buffer.concat([cipher.update(JSON.stringify(value)), cipher.final()]);
    return Buffer.concat([nonce, cipher.getAuthTag(), sealed]);
  }

  open<T>(owner: string, bytes: Buffer): T {
    const decipher = createDecipheriv(CIPHER, this.key, bytes.subarray(0, NONCE_BYTES))
      .setAAD(Buffer.from(owner))
      .setAuthTag(bytes.subarray(NONCE_BYTES, NONCE_BYTES + TAG_BYTES));
    return JSON.parse(
      Buffer.concat([decipher.update(bytes.subarray(NONCE_BYTES + TAG_BYTES)), decipher.final()]).toString(),
    );
  }

  /** Refuses a key other than the database's first, which would otherwise show only when an attempt cannot sign. */
  async assertMatches({ sql }: Database): Promise<void> {
    const name = 'key_check';
    await sql
      .insertInto('meta')
      .values({ name, value: this.seal(name, true).toString('base64') })
      .onConflict((conflict) => conflict.doNothing())
      .execute();
    const { value } = await sql.selectFrom('meta').select('value').where('name', '=', name).executeTakeFirstOrThrow();
    try {
      this.open(name, Buffer.from(value, 'base64'));
    } catch {
      throw new PostriderError(
        'invalid_settings',
        'POSTRIDER_ENCRYPTION_KEY is not the key that this database was created with. Set it back to that key.',
      );
    }
  }
}
