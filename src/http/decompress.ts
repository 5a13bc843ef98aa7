import type { Transform } from 'node:stream';
import { constants, createBrotliDecompress, createUnzip } from 'node:zlib';

// The flush modes let an answer that we cut short yield what it has.
const unzip = (): Transform => createUnzip({ finishFlush: constants.Z_SYNC_FLUSH });
const brotli = (): Transform => createBrotliDecompress({ finishFlush: constants.BROTLI_OPERATION_FLUSH });

const DECODERS = new Map([
  ['gzip', unzip],
  ['x-gzip', unzip],
  ['deflate', unzip],
  ['br', brotli],
]);

export const ACCEPT_ENCODING = 'gzip, deflate, br';

/** A few bytes of Brotli can make a decoder take 16 MiB, so answers are decoded one at a time. */
let lastDecoding: Promise<unknown> = Promise.resolve();

/** Decodes an answer, stopping just past `maxBytes`. Bytes that are not what their label says come back as they are. */
export async function decompress(bytes: Buffer, encoding: string | undefined, maxBytes: number): Promise<Buffer> {
  const createDecoder = DECODERS.get(encoding?.trim().toLowerCase() ?? '');
  if (!createDecoder) return bytes;
  const decoding = lastDecoding.then(() => decode(createDecoder(), bytes, maxBytes));
  lastDecoding = decoding.catch(() => {});
  return decoding;
}

async function decode(decoder: Transform, bytes: Buffer, maxBytes: number): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let size = 0;
  try {
    for await (const chunk of decoder.end(bytes)) {
      chunks.push(chunk);
      size += chunk.length;
      if (size > maxBytes) break;
    }
  } catch {
    return bytes;
  }
  return Buffer.concat(chunks);
}
