import type { VNode } from 'preact';
import type { Endpoint } from '../../../src/core/endpoint';
import { deleteEndpoint, sendTest, updateEndpoint } from '../api/endpoints';
import { notice } from '../state/notice';
import { deliveryLink, linkTo, navigate } from '../state/route';
import { useIsOperator } from '../state/viewer';
import { ActionButton } from '../ui/action-button';
import { Dialog, DialogButton } from '../ui/dialog';
import { EditEndpointDialog } from './endpoint-form';
import { ReplayDialog } from './replay-dialog';
import { RotateSecretDialog } from './secret-dialogs';

export function EndpointActions({ endpoint }: { endpoint: Endpoint }): VNode {
  const { id, active } = endpoint;
  const test = async () => navigate(deliveryLink((await sendTest(id)).id));
  return (
    <>
      {useIsOperator() && (
        <>
          <DialogButton dialog={<EditEndpointDialog endpoint={endpoint} />}>Edit</DialogButton>
          <DialogButton dialog={<RotateSecretDialog endpointId={id} />}>Rotate secret</DialogButton>
          {active && <DialogButton dialog={<ReplayDialog endpointId={id} />}>Replay</DialogButton>}
          {active ? <DeactivateButton id={id} /> : <InactiveActions id={id} />}
        </>
      )}
      {active && (
        <ActionButton class="primary" action={test}>
          Send a test
        </ActionButton>
      )}
    </>
  );
}

function DeactivateButton({ id }: { id: string }): VNode {
  const action = () => updateEndpoint(id, { active: false });
  const dialog = (
    <Dialog title="Deactivate this endpoint?" submit={{ label: 'Deactivate', isDangerous: true, action }}>
      <p>
        Nothing more is sent to it. Waiting deliveries and new events are recorded as permanently failed, so that you
        can retry them once it is active again.
      </p>
    </Dialog>
  );
  return <DialogButton dialog={dialog}>Deactivate</DialogButton>;
}

/** Deleting is offered only after deactivating, which can be undone. */
function InactiveActions({ id }: { id: string }): VNode {
  async function activate(): Promise<void> {
    await updateEndpoint(id, { active: true });
    notice.set({ text: 'The endpoint is active. Retry its failures to send what it missed.' });
  }

  async function action(): Promise<void> {
    await deleteEndpoint(id);
    navigate(linkTo('/endpoints'));
  }

  const dialog = (
    <Dialog title="Delete this endpoint?" submit={{ label: 'Delete', isDangerous: true, action }}>
      <p>Its secret, headers and statistics are erased for good. Its deliveries stay in the history.</p>
    </Dialog>
  );
  return (
    <>
      <DialogButton dialog={dialog}>Delete</DialogButton>
      <ActionButton class="primary" action={activate}>
        Activate
      </ActionButton>
    </>
  );
}
