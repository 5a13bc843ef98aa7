import { statSync } from 'node:fs';
import { setTimeout } from 'node:timers/promises';
import { inPages } from '../../core/batch';
import { hasCode, isRefusal, messageOf, PostriderError } from '../../core/errors';
import { SECOND } from '../../core/time';
import { type ApiFlags, connectApi } from '../api-client';
import { jsonLines, type Line, parseObject } from '../json-lines';
import { printNote, printResult, progressBar } from '../output';

const MAX_PAGE_BYTES = 4 * 1024 * 1024;
/** Past this many, the fault is the file's and not a line's. */
const MAX_ERRORS = 100;
const BATCHES = {
  deliveries: { path: '/v1/webhooks/deliveries/batch', what: 'webhook' },
  events: { path: '/v1/events/batch', what: 'event' },
};

/** Sends each line of a file, in batches and in order. `members` are JSON text that overrides every line's own. */
export async function sendLines(
  name: keyof typeof BATCHES,
  file: string,
  members: string[],
  flags: ApiFlags,
): Promise<void> {
  const { path, what } = BATCHES[name];
  const api = connectApi(flags);
  const errors: { line: number; message: string }[] = [];
  const done = { accepted: 0, lastLine: 0, bytes: 0 };
  const size = file === '-' ? 0 : (statSync(file, { throwIfNoEntry: false })?.size ?? 0);
  const bar = progressBar('Read', size || undefined, 'bytes');

  function refuse({ number }: Line, message: string): void {
    printNote(`line ${number}: ${message}`);
    if (errors.push({ line: number, message }) >= MAX_ERRORS)
      throw new PostriderError('invalid_request', `${MAX_ERRORS} lines were refused.`);
  }

  async function* requests(): AsyncGenerator<Line> {
    const countBytes = (bytes: number) => {
      done.bytes += bytes;
    };
    for await (const line of jsonLines(file, what, countBytes)) {
      let isEmpty: boolean;
      try {
        isEmpty = Object.keys(parseObject(line.text, what)).length === 0;
      } catch (error) {
        refuse(line, messageOf(error));
        continue;
      }
      // Spliced as text, so that the payload keeps its bytes.
      yield members.length === 0
        ? line
        : { ...line, text: `${line.text.slice(0, -1)}${isEmpty ? '' : ','}${members.join()}}` };
    }
  }

  /** A batch with a bad item is refused whole, so it goes again without that one. */
  async function post(page: Line[]): Promise<void> {
    while (page.length > 0) {
      try {
        await api('POST', path, `{"${name}":[${page.map(({ text }) => text).join()}]}`);
        done.accepted += page.length;
        done.lastLine = page.at(-1)?.number ?? 0;
        return bar.update(done.bytes);
      } catch (error) {
        const [first = '', index] = new RegExp(`^${name}\\.(\\d+)(?:\\.|: )`).exec(messageOf(error)) ?? [];
        const [bad] = isRefusal(error) && index ? page.splice(Number(index), 1) : [];
        if (bad)
          refuse(
            bad,
            messageOf(error)
              .slice(first.length)
              .split(new RegExp(` ${name}\\.\\d+[.:]`))[0] ?? '',
          );
        else if (hasCode(error, 'overloaded')) await setTimeout(SECOND);
        else throw error;
      }
    }
  }

  let posting = Promise.resolve();
  try {
    try {
      // The next page is read while one is on its way.
      for await (const page of inPages(requests(), ({ text }) => Buffer.byteLength(text), MAX_PAGE_BYTES)) {
        await posting;
        posting = post(page);
        posting.catch(() => {});
      }
    } finally {
      await posting.finally(bar.end);
    }
  } catch (error) {
    if (!(error instanceof PostriderError) || done.accepted === 0) throw error;
    throw new PostriderError(
      error.code,
      `${error.message} ${done.accepted} were accepted, up to line ${done.lastLine}.`,
    );
  }
  errors.sort((a, b) => a.line - b.line);
  printResult(flags, { accepted: done.accepted, errors }, () => [
    `${done.accepted} accepted, ${errors.length} refused.`,
  ]);
  if (errors.length > 0) process.exitCode = 1;
}
