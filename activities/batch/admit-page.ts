import { z } from 'zod';
import { type BatchPage, type Item, MAX_BATCH_ITEMS } from '../../src/core/batch';
import { eachAt } from '../../src/core/errors';
import { idSchema } from '../../src/core/fields';
import { parsePublishRequest, parseSendRequest } from '../../src/core/request';
import { validate } from '../../src/core/validate';
import { admitBatch } from '../../src/sending/batch';
import { publishBatch } from '../../src/sending/publish';
import type { ActivityDeps } from '../deps';

const itemsSchema = z.array(z.object({ id: idSchema, request: z.unknown() })).max(MAX_BATCH_ITEMS);

/** Checks a page again, since anybody who reaches Temporal can start its workflow, and writes it to the log. */
export function admitPage(deps: ActivityDeps, page: BatchPage): Promise<void> {
  const { offset } = page;
  const checked = <T>(name: string, items: unknown, parse: (input: unknown) => T): Item<T>[] =>
    eachAt(name, validate(itemsSchema, items), ({ id, request }) => ({ id, request: parse(request) }), offset);
  return 'events' in page
    ? publishBatch(deps, checked('events', page.events, parsePublishRequest), offset)
    : admitBatch(deps, checked('deliveries', page.deliveries, parseSendRequest), { offset });
}
