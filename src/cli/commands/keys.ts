import type { OperatorKey } from '../../core/access';
import type { Page } from '../../core/page';
import { type ApiFlags, connectApi } from '../api-client';
import { fields, printNote, printPage, printResult, table } from '../output';

const PATH = '/v1/keys';

export async function create(name: string, flags: ApiFlags & { role: string }): Promise<void> {
  const made = await connectApi(flags)<OperatorKey & { key: string }>('POST', PATH, {
    name,
    role: flags.role.toLowerCase(),
  });
  printResult(flags, made, () => fields({ id: made.id, name: made.name, role: made.role, key: made.key }));
  if (!flags.json) printNote('Keep the key now; it is not shown again.');
}

export async function list(flags: ApiFlags): Promise<void> {
  printPage(flags, await connectApi(flags)<Page<OperatorKey>>('GET', PATH), (keys) =>
    keys.length === 0
      ? ['No keys. Make one with `postrider keys create`.']
      : table([['ID', 'NAME', 'ROLE', 'CREATED'], ...keys.map((key) => [key.id, key.name, key.role, key.createdAt])]),
  );
}

export async function remove(id: string, flags: ApiFlags): Promise<void> {
  await connectApi(flags)('DELETE', `${PATH}/${encodeURIComponent(id)}`);
  printResult(flags, { id }, () => [`${id} is deleted.`]);
}
