import type { EventType } from '../../core/event';
import type { Page } from '../../core/page';
import { type ApiFlags, connectApi } from '../api-client';
import { jsonFlag } from '../input';
import { printPage, printResult, table } from '../output';

const PATH = '/v1/event-types';

export async function list(flags: ApiFlags): Promise<void> {
  printPage(flags, await connectApi(flags)<Page<EventType>>('GET', PATH), (types) =>
    table([
      ['TYPE', 'EXAMPLE', 'DESCRIPTION'],
      ...types.map((type) => [type.name, type.exampleText ? 'yes' : 'no', type.description]),
    ]),
  );
}

export async function put(name: string, flags: ApiFlags & { description: string; example?: string }): Promise<void> {
  // Checked, and then spliced in as it was written.
  jsonFlag(flags.example, 'example');
  const body = `{"description":${JSON.stringify(flags.description)},"example":${flags.example ?? 'null'}}`;
  const saved = await connectApi(flags)<EventType>('PUT', `${PATH}/${encodeURIComponent(name)}`, body);
  printResult(flags, saved, () => [`${name} is in the catalogue.`]);
}

export async function remove(name: string, flags: ApiFlags): Promise<void> {
  await connectApi(flags)('DELETE', `${PATH}/${encodeURIComponent(name)}`);
  printResult(flags, { name }, () => [`${name} is out of the catalogue.`]);
}
