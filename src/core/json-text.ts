import { invalidField, messageOf } from './errors';

/** Drops a byte-order mark. `source` names the bytes in the error. */
export function decodeText(bytes: Uint8Array, source: string): string {
  try {
    return new TextDecoder('utf-8', { fatal: true }).decode(bytes);
  } catch {
    throw invalidField(source, 'is not UTF-8 text. Save it as UTF-8.');
  }
}

export function parseJson(text: string, source: string): unknown {
  try {
    return JSON.parse(text);
  } catch (error) {
    // V8 may quote the text around the fault, and that may be a secret.
    const fault = messageOf(error)
      .replace(/^(Unexpected token '.+?'), .*/s, '$1')
      .replace(/^".*/s, 'Unexpected text');
    throw invalidField(source, `is not valid JSON (${fault}). Correct it and repeat.`);
  }
}
