import { type BatchPage, type Item, inPages } from '../core/batch';
import { atPlace, invalidField, isOutage, PostriderError } from '../core/errors';
import { randomId } from '../core/ids';
import { MINUTE } from '../core/time';
import { inSpan, joining } from '../core/tracing';
import type { Runs } from './runs';
import { callWorker } from './temporal-call';

/** Temporal takes 2 MiB in one payload, and a codec may add to it. */
const MAX_PAGE_BYTES = 1400 * 1024;
const PAGE_TIMEOUT_MS = MINUTE;

/** Hands items to a worker page by page, each once the one before is in the log, and returns their ids. */
export function admitMany<Input, Request extends { traceparent?: string }>(
  runs: Runs,
  name: 'deliveries' | 'events',
  inputs: Iterable<Input> | AsyncIterable<Input>,
  toItem: (input: Input) => Item<Request>,
): Promise<{ ids: string[] }> {
  return inSpan('postrider.batch', 'PRODUCER', undefined, (traced) =>
    admitEach(runs, name, inputs, (input) => {
      const { id, request } = toItem(input);
      return { id, request: joining(traced, request) };
    }),
  );
}

async function admitEach<Input, Request>(
  runs: Runs,
  name: 'deliveries' | 'events',
  inputs: Iterable<Input> | AsyncIterable<Input>,
  toItem: (input: Input) => Item<Request>,
): Promise<{ ids: string[] }> {
  if (typeof inputs !== 'object' || !(Symbol.iterator in Object(inputs) || Symbol.asyncIterator in Object(inputs))) {
    throw invalidField(name, 'must be an array or an async iterable.');
  }
  let count = 0;
  const check = (input: Input): Item<Request> => {
    const place = `${name}.${count++}`;
    try {
      return toItem(input);
    } catch (error) {
      throw atPlace(place, error);
    }
  };
  async function* checked(): AsyncGenerator<Item<Request>> {
    for await (const input of inputs) yield check(input);
  }

  const ids: string[] = [];
  const sizeOf = (item: Item<Request>) => Buffer.byteLength(JSON.stringify(item));
  try {
    // An array is checked whole, so that a bad item stops all of it.
    for await (const items of inPages(Array.isArray(inputs) ? inputs.map(check) : checked(), sizeOf, MAX_PAGE_BYTES)) {
      await admitPage(runs, { offset: ids.length, [name]: items } as BatchPage, `Take in ${items.length} ${name}`);
      for (const { id } of items) ids.push(id);
    }
  } catch (error) {
    if (!(error instanceof PostriderError) || ids.length === 0) throw error;
    throw new PostriderError(error.code, `${error.message} The first ${ids.length} were accepted.`, { cause: error });
  }
  return { ids };
}

async function admitPage(runs: Runs, page: BatchPage, staticSummary: string): Promise<void> {
  const handle = runs.temporal.workflow.getHandle(
    await runs.launch('batchIntake', randomId('page'), [page], { staticSummary }),
  );
  await callWorker(runs.temporal, () => handle.result(), PAGE_TIMEOUT_MS).catch((error) => {
    if (!isOutage(error)) throw error;
    const message = `A page is stored as ${handle.workflowId} and will be sent, but it is not in the log yet, and no later page was stored. Check that a worker and the database are running. Repeat only items that have an idempotencyKey.`;
    throw new PostriderError(error.code, message, { cause: error });
  });
}
