import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { Endpoint } from '../../../src/core/endpoint';
import { createEndpoint, listPolicies, updateEndpoint } from '../api/endpoints';
import { notice } from '../state/notice';
import { useQuery } from '../state/use-query';
import { Dialog } from '../ui/dialog';
import { Field, Input, Select } from '../ui/field';
import { CUSTOM_POLICY, changesOf, initialValues } from './form-values';
import { SecretDialog } from './secret-dialogs';

export function AddEndpointDialog(): VNode {
  async function action(form: FormData): Promise<VNode> {
    const { secret } = await createEndpoint(changesOf(form));
    return <SecretDialog secret={secret} />;
  }

  return (
    <Dialog title="Add an endpoint" submit={{ label: 'Add endpoint', action }}>
      <Input label="Account" name="account" required hint="Whose endpoint this is. A new name makes a new account." />
      <Settings />
      <Input label="Signing secret" name="secret" hint="Leave it empty to have one made." />
    </Dialog>
  );
}

export function EditEndpointDialog({ endpoint }: { endpoint: Endpoint }): VNode {
  async function action(form: FormData): Promise<void> {
    await updateEndpoint(endpoint.id, changesOf(form, endpoint));
    notice.set({ text: 'The endpoint is saved.' });
  }

  return (
    <Dialog title="Edit the endpoint" submit={{ label: 'Save', action }}>
      <Settings endpoint={endpoint} />
    </Dialog>
  );
}

function Settings({ endpoint }: { endpoint?: Endpoint }): VNode {
  const initial = initialValues(endpoint);
  const field = (name: keyof typeof initial) => ({ name, defaultValue: initial[name] });
  return (
    <>
      <Address endpoint={endpoint} />
      <Input label="Event types" hint="With commas between them. Leave it empty for all." {...field('eventTypes')} />
      <div class="field-pairs">
        <PolicySelect initial={initial.policy} />
        <Input label="Most attempts" type="number" min={1} placeholder="By policy" {...field('maxAttempts')} />
        <Input
          label="Requests a second"
          type="number"
          min={0}
          step="any"
          placeholder="No limit"
          {...field('rateLimit')}
        />
        <Input label="Requests at once" type="number" min={1} placeholder="Default" {...field('maxConcurrency')} />
      </div>
      <Headers names={endpoint?.headerNames ?? []} />
    </>
  );
}

function Address({ endpoint }: { endpoint?: Endpoint }): VNode {
  const [typed, setTyped] = useState(endpoint?.url ?? '');
  const url = URL.canParse(typed) ? new URL(typed) : undefined;
  const isReplaced = Boolean(url?.username || url?.password);
  const hasMoved = url && endpoint && url.origin !== new URL(endpoint.url).origin;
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
        hint={endpoint?.hasBasicAuth ? outcome : undefined}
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
  const { data: policies, error } = useQuery('policies', listPolicies, () => null);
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
          <input type="checkbox" checked={isEditing} onChange={() => setEditing(!isEditing)} />
          Replace the stored headers ({names.join(', ')})
        </label>
      )}
      {isEditing && (
        <Field label="Headers" hint="One on each line. Values are stored encrypted and never shown again.">
          {(ties) => <textarea name="headers" rows={2} placeholder="Name: value" spellcheck={false} {...ties} />}
        </Field>
      )}
    </>
  );
}
