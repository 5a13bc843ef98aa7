// The exact source text of parts of valid JSON. `JSON.parse` would round big integers, reorder numeric keys and rewrite
// escapes. A batch passes every byte through here, so this skips over values and makes no tokens of them.

const [QUOTE, BACKSLASH, COMMA, COLON] = ['"', '\\', ',', ':'].map((symbol) => symbol.charCodeAt(0));
const [OPEN_OBJECT, OPEN_ARRAY, CLOSE_OBJECT, CLOSE_ARRAY] = ['{', '[', '}', ']'].map((symbol) => symbol.charCodeAt(0));

/** A member of an object. As in `JSON.parse`, the last of two equal keys counts. */
export function rawMember(json: string, key: string): string | undefined {
  if (!json.trimStart().startsWith('{')) return undefined;
  const parts = partsOf(json);
  const index = parts.findLastIndex((part, at) => at % 2 === 0 && JSON.parse(part) === key);
  return index === -1 ? undefined : parts[index + 1];
}

/** The value that keys, and arrays' indexes, lead to. */
export function rawAt(json: string | undefined, [step, ...rest]: string[]): string | undefined {
  if (json === undefined || step === undefined) return json;
  return rawAt(json.trimStart().startsWith('[') ? partsOf(json)[Number(step)] : rawMember(json, step), rest);
}

/** An array's items; or an object's keys and values, in turn. */
export function partsOf(json: string): string[] {
  const parts: string[] = [];
  let depth = 0;
  let start = 0;
  for (let at = 0; at < json.length; at++) {
    const code = json.charCodeAt(at);
    if (code === QUOTE) at = endOfString(json, at);
    else if (code === OPEN_OBJECT || code === OPEN_ARRAY) start = ++depth === 1 ? at + 1 : start;
    else if (
      code === CLOSE_OBJECT || code === CLOSE_ARRAY ? depth-- === 1 : depth === 1 && (code === COMMA || code === COLON)
    ) {
      const part = json.slice(start, at).trim();
      if (part !== '') parts.push(part);
      start = at + 1;
    }
  }
  return parts;
}

function endOfString(json: string, opening: number): number {
  for (let at = json.indexOf('"', opening + 1); at !== -1; at = json.indexOf('"', at + 1)) {
    let backslashes = 0;
    while (json.charCodeAt(at - backslashes - 1) === BACKSLASH) backslashes++;
    if (backslashes % 2 === 0) return at;
  }
  return json.length;
}
