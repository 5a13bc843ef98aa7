import type { VNode } from 'preact';
import { DAY, HOUR } from '../../../src/core/time';
import { readSecret, rotateSecret } from '../api/endpoints';
import { useQuery } from '../state/use-query';
import { CopyButton } from '../ui/copy-button';
import { Dialog } from '../ui/dialog';
import { Select, textOf } from '../ui/field';
import { Loaded } from '../ui/loaded';

const OVERLAPS: [string, string][] = [
  [String(DAY), 'In 24 hours'],
  [String(7 * DAY), 'In 7 days'],
  [String(HOUR), 'In 1 hour'],
  ['0', 'Now, because it has leaked'],
];

export function SecretDialog({ secret }: { secret: string }): VNode {
  return (
    <Dialog title="The signing secret" dismiss="Done">
      <Secret secret={secret} />
    </Dialog>
  );
}

export function ShowSecretDialog({ endpointId }: { endpointId: string }): VNode {
  const query = useQuery(['secret', endpointId], (signal) => readSecret(endpointId, signal), null);
  return (
    <Dialog title="The signing secret" dismiss="Done">
      <Loaded query={query}>{Secret}</Loaded>
    </Dialog>
  );
}

function Secret({ secret }: { secret: string }): VNode {
  return (
    <>
      <p>
        {secret.startsWith('whpk_')
          ? 'The receiver verifies signatures with this public key. The private one stays with the sender.'
          : 'The receiver verifies signatures with this secret. Keep it as you would a password.'}
      </p>
      <div class="secret">
        <code>{secret}</code>
        <CopyButton text={secret} what="secret" />
      </div>
    </>
  );
}

export function RotateSecretDialog({ endpointId }: { endpointId: string }): VNode {
  async function action(form: FormData): Promise<VNode> {
    const { secret } = await rotateSecret(endpointId, Number(textOf(form, 'overlapMs')));
    return <SecretDialog secret={secret} />;
  }

  return (
    <Dialog title="Rotate the signing secret?" submit={{ label: 'Rotate secret', action }}>
      <p>The old secret signs beside the new one for a while, so that the receiver has time to switch.</p>
      <Select
        label="Stop using the old secret"
        hint="A policy's own signature header, such as X-Signature, switches to the new secret only then."
        name="overlapMs"
        options={OVERLAPS}
      />
    </Dialog>
  );
}
