import type { VNode } from 'preact';
import { REPLAY, RETRY } from '../../../src/core/access';
import type { Endpoint } from '../../../src/core/endpoint';
import { deleteEndpoint, sendTest, updateEndpoint } from '../api/endpoints';
import { useEventTypes } from '../events/event-types-page';
import { notice } from '../state/notice';
import { deliveryLink, linkTo, navigate } from '../state/route';
import { useMay, useMayEdit } from '../state/viewer';
import { ActionButton } from '../ui/action-button';
import { Dialog, DialogButton } from '../ui/dialog';
import { Select, textOf } from '../ui/field';
import { EditEndpointDialog } from './endpoint-form';
import { ReplayDialog } from './replay-dialog';
import { RotateSecretDialog, ShowSecretDialog } from './secret-dialogs';

export function EndpointActions({ endpoint }: { endpoint: Endpoint }): VNode {
  const { id, active } = endpoint;
  const [mayEdit, mayReplay, mayTest] = [useMayEdit(endpoint), useMayEdit(endpoint, REPLAY), useMay(RETRY)];
  return (
    <>
      {mayEdit && (
        <>
          <DialogButton dialog={<EditEndpointDialog endpoint={endpoint} />}>Edit</DialogButton>
          <DialogButton dialog={<ShowSecretDialog endpointId={id} />}>Show secret</DialogButton>
          <DialogButton dialog={<RotateSecretDialog endpointId={id} />}>Rotate secret</DialogButton>
          {active ? <DeactivateButton id={id} /> : <InactiveActions id={id} />}
        </>
      )}
      {active && mayReplay && <DialogButton dialog={<ReplayDialog endpointId={id} />}>Replay</DialogButton>}
      {active && mayTest && <TestButton id={id} mayChoose={mayReplay} />}
    </>
  );
}

/** Asks which example to send, if there are any. */
function TestButton({ id, mayChoose }: { id: string; mayChoose: boolean }): VNode {
  const examples = useEventTypes().data?.data.filter(({ exampleText }) => exampleText !== null) ?? [];
  const test = async (eventType?: string) => navigate(deliveryLink((await sendTest(id, eventType)).id));
  if (!mayChoose || examples.length === 0) {
    return (
      <ActionButton class="primary" action={() => test()}>
        Send a test
      </ActionButton>
    );
  }
  const options = examples.map(({ name }): [string, string] => [name, `The example of ${name}`]);
  const dialog = (
    <Dialog
      title="Send a test"
      submit={{ label: 'Send', action: (form) => test(textOf(form, 'eventType') || undefined) }}
    >
      <Select
        label="What to send"
        name="eventType"
        hint="An example is signed like a real event. It has the header Postrider-Test: true."
        options={[['', 'A plain test event'], ...options]}
      />
    </Dialog>
  );
  return (
    <DialogButton class="primary" dialog={dialog}>
      Send a test
    </DialogButton>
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
    notice.value = { text: 'The endpoint is active.' };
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
