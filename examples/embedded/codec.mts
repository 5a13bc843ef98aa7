import { createCipheriv, createDecipheriv, randomBytes } from 'node:crypto';
import type { Payload, PayloadCodec } from '@temporalio/common';

const ENCODING = 'binary/encrypted';
const NONCE_BYTES = 12;
const TAG_BYTES = 16;

/** Encrypts every payload with AES-256-GCM before it leaves the process, so that Temporal stores only ciphertext. */
export class EncryptingCodec implements PayloadCodec {
  constructor(private readonly key: Buffer) {
    if (key.length !== 32) throw new Error('The key must have 32 bytes.');
  }

  async encode(payloads: Payload[]): Promise<Payload[]> {
    return payloads.map(({ metadata, data }) => ({
      metadata: {
        encoding: Buffer.from(ENCODING),
        // It says only how the data was serialized, which decoding has to restore.
        ...Object.fromEntries(Object.entries(metadata ?? {}).map(([name, value]) => [`inner-${name}`, value])),
      },
      data: this.encrypt(data ?? Buffer.alloc(0)),
    }));
  }

  async decode(payloads: Payload[]): Promise<Payload[]> {
    return payloads.map((payload) => {
      const { encoding, ...inner } = payload.metadata ?? {};
      // A signal from the Temporal UI or CLI comes in the clear.
      if (!encoding || !payload.data || Buffer.from(encoding).toString() !== ENCODING) return payload;
      const metadata = Object.entries(inner).map(([name, value]) => [name.replace(/^inner-/, ''), value]);
      return { metadata: Object.fromEntries(metadata), data: this.decrypt(payload.data) };
    });
  }

  private encrypt(plain: Uint8Array): Buffer {
    const nonce = randomBytes(NONCE_BYTES);
    const cipher = createCipheriv('aes-256-gcm', this.key, nonce);
    return Buffer.concat([nonce, cipher.update(plain), cipher.final(), cipher.getAuthTag()]);
  }

  private decrypt(sealed: Uint8Array): Buffer {
    const decipher = createDecipheriv('aes-256-gcm', this.key, sealed.subarray(0, NONCE_BYTES));
    decipher.setAuthTag(sealed.subarray(-TAG_BYTES));
    return Buffer.concat([decipher.update(sealed.subarray(NONCE_BYTES, -TAG_BYTES)), decipher.final()]);
  }
}
