import type { VNode } from 'preact';
import { useMemo, useState } from 'preact/hooks';
import type { Endpoint } from '../../../src/core/endpoint';
import { createEndpoint, listPolicies, updateEndpoint } from '../api/endpoints';
import { notice } from '../state/notice';
import { useQuery } from '../state/use-query';
import { useIsOperator } from '../state/viewer';
import { Dialog } from '../ui/dialog';
import { Input, Select, TextArea } from '../ui/field';
import { ConnectionFields } from './connection-fields';
import { CUSTOM_POLICY, changesOf, initialValues } from './form-values';
import { SecretDialog } from './secret-dialogs';
import { SubscriptionFields } from './subscription-fields';

export function AddEndpointDialog(): VNode {
  const key = useMemo(() => crypto.getRandomValues(new Uint32Array(4)).join('-'), []);
  async function action(form: FormData): Promise<VNode> {
    const { secret } = await createEndpoint(changesOf(form), key);
    return <SecretDialog secret={secret} />;
  }

  return (
    <Dialog title="Add an endpoint" submit={{ label: 'Add endpoint', action }}>
      {useIsOperator() && (
        <Input label="Account" name="account" required hint="Whose endpoint this is. A new name makes a new account." />
      )}
      <Settings />
    </Dialog>
  );
}

export function EditEndpointDialog({ endpoint }: { endpoint: Endpoint }): VNode {
  async function action(form: FormData): Promise<void> {
    await updateEndpoint(endpoint.id, changesOf(form, endpoint));
    notice.value = { text: 'The endpoint is saved.' };
  }

  return (
    <Dialog title="Edit the endpoint" submit={{ label: 'Save', action }}>
      <Settings endpoint={endpoint} />
    </Dialog>
  );
}

function Settings({ endpoint }: { endpoint?: Endpoint }): VNode {
  const isOperator = useIsOperator();
  const initial = initialValues(endpoint);
  const field = (name: keyof typeof initial) => ({ name, defaultValue: initial[name] });
  return (
    <>
      <Address endpoint={endpoint} />
      <Input label="Description" {...field('description')} />
      <SubscriptionFields endpoint={endpoint} />
      <div class="field-pairs">
        {isOperator && <PolicySelect initial={initial.policy} />}
        {isOperator && (
          <Input label="Most attempts" type="number" min={1} placeholder="By policy" {...field('maxAttempts')} />
        )}
        <Input
          label="Requests a second"
          type="number"
          min={0}
          step="any"
          placeholder="No limit"
          {...field('rateLimit')}
        />
        {isOperator && (
          <Input label="Requests at once" type="number" min={1} placeholder="Default" {...field('maxConcurrency')} />
        )}
      </div>
      <ConnectionFields endpoint={endpoint} />
      <Headers names={endpoint?.headerNames ?? []} />
      <TextArea
        label="Metadata"
        hint="Notes of your own, one on each line. They are not sent."
        placeholder="Name: value"
        {...field('metadata')}
      />
      {!endpoint && <Input label="Signing secret" name="secret" hint="Leave it empty to have one made." />}
      {isOperator && (
        <label class="check">
          <input type="checkbox" name="unlocked" defaultChecked={endpoint?.locked === false} />
          <input type="hidden" name="showsLock" />
          Let the merchant change it and read its secret
        </label>
      )}
    </>
  );
}

function Address({ endpoint }: { endpoint?: Endpoint }): VNode {
  const [typed, setTyped] = useState(endpoint?.url ?? '');
  const url = URL.canParse(typed) ? new URL(typed) : undefined;
  const isReplaced = Boolean(url?.username || url?.password);
  const hasMoved = url && endpoint && url.origin !== new URL(endpoint.url).origin;
  const dropsHeaders = !useIsOperator() && hasMoved && endpoint.headerNames.length > 0;
  const outcome = isReplaced
    ? 'These will replace the stored user and password.'
    : hasMoved
      ? 'The stored user and password will be removed, since they are for another server.'
      : undefined;
  return (
    <>
      <Input
        label="URL"
        name="url"
        type="url"
        required
        placeholder="https://shop.example/hooks"
        hint={[
          endpoint?.hasBasicAuth && outcome,
          dropsHeaders && 'The stored headers will be removed, unless you give them again.',
        ]
          .filter(Boolean)
          .join(' ')}
        value={typed}
        onInput={(event) => setTyped(event.currentTarget.value)}
      />
      {endpoint?.hasBasicAuth && !outcome && (
        <label class="check">
          <input type="checkbox" name="removeBasicAuth" />
          Remove the stored user and password
        </label>
      )}
    </>
  );
}

function PolicySelect({ initial }: { initial: string }): VNode {
  const { data: policies, error } = useQuery(['policies'], listPolicies, null);
  // The present choice is always an option, so that saving cannot change it unasked.
  const names = new Set(['', initial, ...(policies?.data.map(({ name }) => name) ?? [])]);
  const options = [...names].map((name): [string, string] => [
    name,
    name === CUSTOM_POLICY ? 'Custom' : name || 'Default',
  ]);
  return <Select label="Retry policy" hint={error?.message} name="policy" initial={initial} options={options} />;
}

function Headers({ names }: { names: string[] }): VNode {
  const [isEditing, setEditing] = useState(names.length === 0);
  return (
    <>
      {names.length > 0 && (
        <label class="check">
          <input type="checkbox" name="replaceHeaders" checked={isEditing} onChange={() => setEditing(!isEditing)} />
          Replace the stored headers ({names.join(', ')})
        </label>
      )}
      {isEditing && (
        <TextArea
          label="Headers"
          name="headers"
          hint="One on each line. Values are stored encrypted and never shown again."
          placeholder="Name: value"
        />
      )}
    </>
  );
}
