import type { VNode } from 'preact';
import type { OperatorKey, Role } from '../../../src/core/access';
import { createKey, deleteKey, listKeys } from '../api/security';
import { usePage } from '../state/use-page';
import { CopyButton } from '../ui/copy-button';
import { Dialog, DialogButton } from '../ui/dialog';
import { Input, Select, textOf } from '../ui/field';
import { Empty } from '../ui/loaded';
import { PageHeader } from '../ui/page';
import { type Column, Lines, PagedTable } from '../ui/table';
import { Age } from '../ui/time';

const ROLES: Record<Role, string> = {
  viewer: 'Viewer: reads all but secrets',
  sender: 'Sender: also sends, retries and cancels',
  admin: 'Admin: does everything',
};

const COLUMNS: Column<OperatorKey>[] = [
  { name: 'Name', kind: 'wide', cell: ({ id, name }) => <Lines note={id}>{name}</Lines> },
  { name: 'Role', cell: ({ role }) => role },
  { name: 'Created', cell: ({ createdAt }) => <Age at={createdAt} /> },
  { name: 'Actions', kind: 'controls', cell: (key) => <DeleteButton {...key} /> },
];

export function KeysPage(): VNode {
  const empty = (
    <Empty title="No named keys">Make one for each program and person, so that the audit trail names them.</Empty>
  );
  return (
    <>
      <PageHeader
        title="Keys"
        lead="To replace one with no downtime, make the new key, switch to it, and delete the old."
      >
        <DialogButton class="primary" dialog={<NewKeyDialog />}>
          Make a key
        </DialogButton>
      </PageHeader>
      <PagedTable label="Keys" query={usePage(listKeys, {})} columns={COLUMNS} empty={empty} />
    </>
  );
}

function NewKeyDialog(): VNode {
  async function action(form: FormData): Promise<VNode> {
    const { key } = await createKey(textOf(form, 'name'), textOf(form, 'role'));
    return (
      <Dialog title="The new key" dismiss="Done">
        <p>Keep it now. Only its hash is stored, so it is not shown again.</p>
        <div class="secret">
          <code>{key}</code>
          <CopyButton text={key} what="key" />
        </div>
      </Dialog>
    );
  }

  return (
    <Dialog title="Make a key" submit={{ label: 'Make it', action }}>
      <Input label="Name" name="name" required />
      <Select label="Role" name="role" options={Object.entries(ROLES)} />
    </Dialog>
  );
}

function DeleteButton({ id, name }: OperatorKey): VNode {
  const dialog = (
    <Dialog
      title={`Delete the key ${name}?`}
      submit={{ label: 'Delete', isDangerous: true, action: () => deleteKey(id) }}
    >
      <p>Whoever still uses {id} is refused from then on.</p>
    </Dialog>
  );
  return (
    <DialogButton class="small" dialog={dialog}>
      Delete
    </DialogButton>
  );
}
