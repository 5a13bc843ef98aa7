import type { VNode } from 'preact';
import { DAY, HOUR } from '../../../src/core/time';
import { rotateSecret } from '../api/endpoints';
import { CopyButton } from '../ui/copy-button';
import { Dialog } from '../ui/dialog';
import { Select, textOf } from '../ui/field';

const OVERLAPS: [string, string][] = [
  [String(DAY), 'In 24 hours'],
  [String(7 * DAY), 'In 7 days'],
  [String(HOUR), 'In 1 hour'],
  ['0', 'Now, because it has leaked'],
];

export function SecretDialog({ secret }: { secret: string }): VNode {
  return (
    <Dialog title="Save the signing secret" dismiss="Done">
      <p>The receiver verifies signatures with this secret. It is shown only this once.</p>
      <div class="secret">
        <code>{secret}</code>
        <CopyButton text={secret} what="secret" />
      </div>
    </Dialog>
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
