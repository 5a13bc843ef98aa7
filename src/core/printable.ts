/** Control characters, and those that reorder text or end a line without looking like it. */
const UNPRINTABLE = /[\p{Cc}\u2028\u2029\u202a-\u202e\u2066-\u2069]/gu;

/** Users' text as it may be written to a terminal: on one line, with no escape sequence left alive. */
export function printable(value: unknown): string {
  return String(value).replace(
    UNPRINTABLE,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
}
