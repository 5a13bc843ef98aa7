import { Readable } from 'node:stream';
import type { SavedEndpoint } from '../../core/endpoint';
import { hasCode, invalidField, PostriderError } from '../../core/errors';
import { derivedId, ID_PATTERN, ID_RULE } from '../../core/ids';
import { type ApiFlags, connectApi } from '../api-client';
import { nameOf } from '../input';
import { jsonLines, type Line, parseObject } from '../json-lines';
import { printLines, printNote, printResult, progressBar } from '../output';
import { endpointPath, SECRET_IGNORED } from './endpoints';

const MAX_FILE_BYTES = 128 * 1024 * 1024;
const REQUESTS_AT_ONCE = 8;

interface Remark {
  line: number;
  message: string;
}

/** Creates an endpoint for each line of a JSON Lines file. A bad line is reported, and does not stop the others. */
export async function importEndpoints(file: string, flags: ApiFlags & { overwrite?: boolean }): Promise<void> {
  // Read whole, so that a file which is not JSON Lines throughout creates nothing.
  const lines: Line[] = [];
  let size = 0;
  const count = (bytes: number) => {
    size += bytes;
    if (size > MAX_FILE_BYTES)
      throw new PostriderError(
        'payload_too_large',
        `file: ${nameOf(file)} is larger than ${MAX_FILE_BYTES} bytes. Import it in parts.`,
      );
  };
  for await (const line of jsonLines(file, 'endpoint', count)) lines.push(line);
  const api = connectApi(flags);
  const totals = { created: 0, updated: 0, left: 0 };
  const notes: Remark[] = [];
  const errors: Remark[] = [];
  const lineOfId = new Map<string, number>();
  const bar = progressBar('Imported', lines.length);

  async function importLine({ number, text }: Line): Promise<void> {
    const { id, endpoint } = parseLine(text);
    const earlier = lineOfId.get(id);
    if (earlier) throw invalidField('id', `this is the endpoint of line ${earlier} again. Give each its own id.`);
    lineOfId.set(id, number);
    const path = endpointPath(id) + (flags.overwrite ? '' : '?onlyIf=unused');
    const { secret, secretIgnored } = await api<SavedEndpoint>('PUT', path, endpoint);
    if (secretIgnored) notes.push({ line: number, message: SECRET_IGNORED });
    totals[secret === undefined ? 'updated' : 'created']++;
    // At once, so that it is there even if the import stops here.
    if (secret !== undefined && !('secret' in endpoint)) printLines(JSON.stringify({ line: number, id, secret }));
  }

  await Readable.from(lines).forEach(
    async (line: Line) => {
      await importLine(line).catch((error) => {
        const isLeft = hasCode(error, 'invalid_state');
        if (!isLeft && !hasCode(error, 'invalid_request') && !hasCode(error, 'payload_too_large')) throw error;
        if (isLeft) totals.left++;
        (isLeft ? notes : errors).push({ line: line.number, message: error.message });
      });
      bar.update(totals.created + totals.updated + totals.left + errors.length);
    },
    { concurrency: REQUESTS_AT_ONCE },
  );
  bar.end();
  for (const remarks of [notes, errors]) remarks.sort((a, b) => a.line - b.line);
  for (const message of new Set(notes.map((note) => note.message))) {
    printNote(`${nameLines(notes.filter((note) => note.message === message).map(({ line }) => line))}: ${message}`);
  }
  if (totals.left > 0) printNote('To make those endpoints as the file has them, add --overwrite.');
  for (const { line, message } of errors) printNote(`line ${line}: ${message}`);
  printResult(flags, { ...totals, notes, errors }, () => [
    `${totals.created} created, ${totals.updated} updated, ${totals.left} left as they are, ${errors.length} refused.`,
  ]);
  if (errors.length > 0) process.exitCode = 1;
}

/** Rising line numbers, as in "lines 1-400, 402". */
function nameLines(numbers: number[]): string {
  const starts = numbers.filter((number, index) => numbers[index - 1] !== number - 1);
  const ends = numbers.filter((number, index) => numbers[index + 1] !== number + 1);
  const ranges = starts.map((start, index) => (start === ends[index] ? start : `${start}-${ends[index]}`));
  return `${numbers.length === 1 ? 'line' : 'lines'} ${ranges.join(', ')}`;
}

function parseLine(text: string): { id: string; endpoint: object } {
  const { id, ...endpoint } = parseObject(text, 'endpoint') as { id?: unknown; account?: string; url?: string };
  // Without an id, the account and the URL stand for one, so that a rerun finds the same endpoint.
  if (id === undefined) return { id: derivedId('ep', [endpoint.account ?? null, endpoint.url ?? text]), endpoint };
  if (typeof id !== 'string' || !ID_PATTERN.test(id)) throw invalidField('id', `${ID_RULE}, in quotes.`);
  return { id, endpoint };
}
