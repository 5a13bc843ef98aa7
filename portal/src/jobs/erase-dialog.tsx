import type { VNode } from 'preact';
import type { ErasureScope } from '../../../src/core/erasure';
import { erase } from '../api/jobs';
import { Dialog } from '../ui/dialog';
import { Input, textOf } from '../ui/field';
import { Facts } from '../ui/page';

export function EraseDialog(): VNode {
  async function action(form: FormData): Promise<VNode> {
    const scope = { account: textOf(form, 'account'), reference: textOf(form, 'reference') || undefined };
    return <Confirmation scope={scope} matched={(await erase({ ...scope, dryRun: true })).matched} />;
  }

  return (
    <Dialog title="Erase data" submit={{ label: 'Count', action }}>
      <Input label="Account" name="account" required />
      <Input label="Reference" name="reference" hint="Leave it empty to erase the whole account." />
    </Dialog>
  );
}

function Confirmation({ scope, matched }: { scope: ErasureScope; matched: number }): VNode {
  const { account, reference } = scope;
  return (
    <Dialog title="Erase for good?" submit={{ label: 'Erase', isDangerous: true, action: () => erase(scope) }}>
      <Facts facts={{ Account: account, Reference: reference ?? 'Every one', Deliveries: matched.toLocaleString() }} />
      <p>
        These deliveries are stopped, and are erased with their events, in the log and in Temporal.
        {reference === undefined && " The account's endpoints and tokens go too."} It cannot be stopped or undone.
      </p>
    </Dialog>
  );
}
