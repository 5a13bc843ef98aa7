import type { AuditEntry } from '../../core/audit';
import type { Page } from '../../core/page';
import { type ApiFlags, connectApi, queryOf } from '../api-client';
import { timeFlag } from '../input';
import { printPage, table } from '../output';

export async function audit(
  flags: ApiFlags & Partial<Record<'account' | 'target' | 'since' | 'until' | 'limit' | 'cursor', string>>,
): Promise<void> {
  const { account, target, limit, cursor } = flags;
  const query = queryOf({ account, target, limit, cursor, since: timeFlag(flags.since), until: timeFlag(flags.until) });
  printPage(flags, await connectApi(flags)<Page<AuditEntry>>('GET', `/v1/audit${query}`), (entries) =>
    entries.length === 0
      ? ['No entries match.']
      : table([
          ['AT', 'ACTOR', 'ACTION', 'TARGET', 'ACCOUNT'],
          ...entries.map((entry) => [entry.at, entry.actor, entry.action, entry.target, entry.account]),
        ]),
  );
}
