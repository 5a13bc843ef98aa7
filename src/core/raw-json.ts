import { createScanner } from 'jsonc-parser';

/**
 * The exact source text of a top-level member of a valid JSON object. `JSON.parse` would round big integers, reorder
 * numeric keys and rewrite escapes. As there, the last of two equal keys counts.
 */
export function rawMember(json: string, key: string): string | undefined {
  const scanner = createScanner(json, true);
  let depth = 0;
  let previousToken = 0;
  let valueStart: number | undefined;
  let found: string | undefined;
  for (scanner.scan(); scanner.getTokenOffset() < json.length; scanner.scan()) {
    const offset = scanner.getTokenOffset();
    const symbol = json[offset];
    if (depth === 1 && symbol === ':') {
      if (JSON.parse(json.slice(previousToken, offset)) === key) valueStart = offset + 1;
    } else if (depth === 1 && valueStart !== undefined && (symbol === ',' || symbol === '}')) {
      found = json.slice(valueStart, offset).trim();
      valueStart = undefined;
    }
    if (symbol === '{' || symbol === '[') depth++;
    else if (symbol === '}' || symbol === ']') depth--;
    previousToken = offset;
  }
  return found;
}
