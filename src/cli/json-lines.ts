import { invalidField, PostriderError } from '../core/errors';
import { parseJson } from '../core/json-text';
import { chunksOf, nameOf } from './input';

/** Past the largest request with every character escaped. */
const MAX_LINE_LENGTH = 4 * 1024 * 1024;

export interface Line {
  number: number;
  text: string;
}

/** Streams the lines of a JSON Lines file that are not blank. `what` names one, and `onRead` is told of each chunk. */
export async function* jsonLines(file: string, what: string, onRead?: (bytes: number) => void): AsyncGenerator<Line> {
  const name = nameOf(file);
  const decoder = new TextDecoder('utf-8', { fatal: true });
  let number = 0;
  let isEmpty = true;
  let rest = '';

  function* linesOf(chunk?: Buffer): Generator<Line> {
    try {
      rest += decoder.decode(chunk, { stream: chunk !== undefined });
    } catch {
      throw invalidField(name, `is not UTF-8 text${number > 0 ? ` after line ${number}` : ''}. Save it as UTF-8.`);
    }
    // A CR at the very end may be the first half of a CRLF.
    const texts = rest.split(chunk ? /\r\n|\r(?!$)|\n/ : /\r\n|\r|\n/);
    rest = chunk ? (texts.pop() ?? '') : '';
    for (const untrimmed of texts) {
      number++;
      const text = untrimmed.trim();
      if (text === '') continue;
      if (isEmpty && (text.startsWith('[') || text === '{')) {
        throw invalidField(
          name,
          `is one JSON document, not JSON Lines. Write one ${what} on each line (\`jq -c ".[]"\` does).`,
        );
      }
      isEmpty = false;
      yield { number, text };
    }
    if (rest.length <= MAX_LINE_LENGTH) return;
    throw new PostriderError(
      'payload_too_large',
      `${name}: line ${number + 1} is longer than 4 MiB. Write one ${what} on each line.`,
    );
  }

  for await (const chunk of chunksOf(file, 'file')) {
    yield* linesOf(chunk);
    onRead?.(chunk.length);
  }
  yield* linesOf();
  if (isEmpty) throw invalidField(name, `is empty. Write one ${what} on each line, as a JSON object.`);
}

export function parseObject(text: string, field: string): object {
  const value = parseJson(text, field);
  if (typeof value !== 'object' || value === null || Array.isArray(value))
    throw invalidField(field, 'must be a JSON object.');
  return value;
}
