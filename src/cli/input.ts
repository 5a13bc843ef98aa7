import { createReadStream } from 'node:fs';
import { invalidField, PostriderError } from '../core/errors';
import { decodeText, parseJson } from '../core/json-text';
import { DAY, HOUR, MINUTE, SECOND, toIso } from '../core/time';

const UNITS: Record<string, number> = { s: SECOND, m: MINUTE, h: HOUR, d: DAY };
const CAUSES: Record<string, string> = {
  ENOENT: 'there is no such file',
  EISDIR: 'it is a folder',
  EACCES: 'access is denied',
};

export function nameOf(file: string): string {
  return file === '-' ? 'standard input' : file;
}

/** The chunks of a file, or with `-` of standard input. */
export async function* chunksOf(file: string, field: string): AsyncGenerator<Buffer> {
  try {
    yield* file === '-' ? process.stdin : createReadStream(file);
  } catch (error) {
    const { code = '' } = error as NodeJS.ErrnoException;
    throw invalidField(field, `${nameOf(file)} cannot be read: ${CAUSES[code] ?? code}. Check the path.`);
  }
}

/** It stops reading at the limit. */
export async function readBytes(file: string, field: string, maxBytes: number): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of chunksOf(file, field)) {
    chunks.push(chunk);
    size += chunk.length;
    if (size > maxBytes) break;
  }
  if (size <= maxBytes) return Buffer.concat(chunks);
  throw new PostriderError(
    'payload_too_large',
    `${field}: ${nameOf(file)} is larger than ${maxBytes} bytes. Send less at a time.`,
  );
}

/** Credentials come from files, since other users of a machine can read a command's arguments. */
export async function fileFlag(file: string | undefined, field: string): Promise<string | undefined> {
  return file === undefined ? undefined : decodeText(await readBytes(file, field, 64 * 1024), field);
}

/** A policy's name, or a policy written as JSON. */
export function policyFlag(value: string | undefined): unknown {
  return value?.trimStart().startsWith('{') ? parseJson(value, 'policy') : value;
}

export function jsonFlag(value: string | undefined, field: string): unknown {
  return value === undefined ? undefined : parseJson(value, field);
}

/** `Name: value` flags as an object. */
export function headersFlag(lines: string[] | undefined): Record<string, string> | undefined {
  if (!lines) return undefined;
  return Object.fromEntries(
    lines.map((line) => {
      const colon = line.indexOf(':');
      if (colon < 1) throw invalidField('headers', 'write each as --header "Name: value".');
      return [line.slice(0, colon).trim(), line.slice(colon + 1).trim()];
    }),
  );
}

/** Text that is no number is passed on, so that the server's error names the field. */
export function numberFlag(value: string | undefined): number | string | undefined {
  return value !== undefined && /^-?\d+(\.\d+)?$/.test(value) ? Number(value) : value;
}

/** "20h" is 20 hours ago. Anything else is left for the server to read as a time. */
export function timeFlag(text: string | undefined): string | undefined {
  const [, count, unit = ''] = /^(\d{1,5})([smhd])$/i.exec(text ?? '') ?? [];
  const unitMs = UNITS[unit.toLowerCase()];
  return unitMs ? toIso(Date.now() - Number(count) * unitMs) : text;
}
