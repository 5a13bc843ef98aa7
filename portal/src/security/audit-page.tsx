import type { VNode } from 'preact';
import type { AuditEntry } from '../../../src/core/audit';
import { listAudit } from '../api/security';
import { deliveryLink, endpointLink, linkTo, useRoute } from '../state/route';
import { usePage } from '../state/use-page';
import { textOf } from '../ui/field';
import { FilterForm } from '../ui/filters';
import { Empty } from '../ui/loaded';
import { PageHeader } from '../ui/page';
import { type Column, Lines, PagedTable } from '../ui/table';
import { Time } from '../ui/time';
import { ACTION_LABELS, describeActor } from './wording';

const COLUMNS: Column<AuditEntry>[] = [
  { name: 'What', kind: 'wide', cell: (entry) => <Lines note={entry.target}>{labelOf(entry)}</Lines> },
  { name: 'By', kind: 'wide', cell: ({ actor }) => <Lines>{describeActor(actor)}</Lines> },
  { name: 'Account', kind: 'wide', cell: ({ account }) => <Lines>{account}</Lines> },
  { name: 'When', cell: ({ at }) => <Time at={at} /> },
];

function labelOf({ action, target }: AuditEntry): VNode | string {
  const link = action.startsWith('delivery.')
    ? deliveryLink
    : action.startsWith('endpoint.')
      ? endpointLink
      : undefined;
  return link ? <a href={link(target)}>{ACTION_LABELS[action]}</a> : ACTION_LABELS[action];
}

export function AuditPage(): VNode {
  const { account, target } = useRoute().params;
  const empty =
    account || target ? (
      <Empty title="No entry matches">
        Each filter takes a whole value. Change them, or <a href={linkTo('/audit')}>show all entries</a>.
      </Empty>
    ) : (
      <Empty title="Nothing has been changed yet">Sends are not listed here, but in the history.</Empty>
    );
  return (
    <>
      <PageHeader title="Audit" lead="Every change and every reading of a secret, newest first." />
      <FilterForm read={(form) => ({ account: textOf(form, 'account'), target: textOf(form, 'target') })}>
        <input type="search" name="account" aria-label="Account" placeholder="Account" defaultValue={account ?? ''} />
        <input type="search" name="target" aria-label="Id" placeholder="Id" defaultValue={target ?? ''} />
        <button type="submit">Search</button>
      </FilterForm>
      <PagedTable label="Audit" query={usePage(listAudit, { account, target })} columns={COLUMNS} empty={empty} />
    </>
  );
}
