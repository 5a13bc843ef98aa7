import type { DeliveryRequest, EventRequest } from './request';

export const MAX_BATCH_ITEMS = 1000;
export const MAX_BATCH_BYTES = 16 * 1024 * 1024;

/** A request with the id that its delivery or its event is to have. */
export interface Item<Request> {
  id: string;
  request: Request;
}

/** One page of the SDK's `sendMany` or `publishMany`. `offset` is the place of its first item in the whole. */
export type BatchPage = { offset: number } & (
  | { deliveries: Item<DeliveryRequest>[] }
  | { events: Item<EventRequest>[] }
);

/** What became of a batch's deliveries, as its run's result. */
export interface BatchOutcome {
  delivered: number;
  /** These wait in a line, and get their workflow with their call. */
  inLine: number;
  withOwnWorkflow: number;
}

/** Cuts items into pages, by count and by size. An item that is too large for any page gets one of its own. */
export async function* inPages<T>(
  items: Iterable<T> | AsyncIterable<T>,
  sizeOf: (item: T) => number,
  maxBytes: number,
): AsyncGenerator<T[]> {
  let page: T[] = [];
  let bytes = 0;
  for await (const item of items) {
    const size = sizeOf(item);
    if (page.length > 0 && bytes + size > maxBytes) {
      yield page;
      [page, bytes] = [[], 0];
    }
    bytes += size;
    if (page.push(item) < MAX_BATCH_ITEMS) continue;
    yield page;
    [page, bytes] = [[], 0];
  }
  if (page.length > 0) yield page;
}
