import type { VNode } from 'preact';
import { type DeliveryState, isFinal } from '../../../src/core/delivery';
import { cancelDelivery, retryDelivery } from '../api/deliveries';
import { notice } from '../state/notice';
import { deliveryLink } from '../state/route';
import { ActionButton } from '../ui/action-button';
import { Dialog, DialogButton } from '../ui/dialog';
import { useMayCancel, useMayRetry } from './permissions';
import { nameOf, nounOf, riskOf } from './wording';

interface ButtonProps {
  delivery: DeliveryState;
  class?: string;
}

/** Asks first wherever a retry could do harm. */
export function RetryButton({ delivery, ...look }: ButtonProps): VNode | null {
  if (!useMayRetry(delivery)) return null;
  const label = isFinal(delivery) ? 'Send again' : delivery.status === 'pending' ? 'Send now' : 'Retry';
  const risk = riskOfRetry(delivery);

  async function action(): Promise<void> {
    const { accepted } = await retryDelivery(delivery);
    const text = accepted
      ? `The retry of ${nameOf(delivery)} was accepted.`
      : `The ${nameOf(delivery)} changed after you saw it, so it was not retried.`;
    notice.value = { text, isError: !accepted, link: deliveryLink(delivery.id) };
  }

  if (!risk) {
    return (
      <ActionButton action={action} {...look}>
        {label}
      </ActionButton>
    );
  }
  const dialog = (
    <Dialog title={`Send ${nameOf(delivery)} again?`} dismiss="Not now" submit={{ label, action }}>
      <p>{risk}</p>
    </Dialog>
  );
  return (
    <DialogButton dialog={dialog} {...look}>
      {label}
    </DialogButton>
  );
}

function riskOfRetry(delivery: DeliveryState): string | null {
  if (delivery.status === 'success') return 'It has been delivered. The receiver gets it once more, with the same id.';
  if (delivery.reason === 'expired')
    return 'It has expired. Sending it starts a new round of attempts, with no expiry.';
  if (delivery.status === 'cancelled') return 'It was cancelled. Sending it starts a new round of attempts.';
  if (delivery.kind !== 'submission') return null;
  const risk = riskOf(delivery);
  if (!risk) return 'There is no sign that it was placed. This posts it again.';
  const advice = delivery.mayHaveArrived ? 'Look for it there first.' : 'Wait for its answer first.';
  return `${risk} A receiver that ignores the idempotency key could place it twice. ${advice}`;
}

export function CancelButton({ delivery, ...look }: ButtonProps): VNode | null {
  if (!useMayCancel(delivery)) return null;
  const noun = nounOf(delivery);
  const risk = riskOf(delivery);

  async function action(): Promise<void> {
    const { status } = await cancelDelivery(delivery);
    const outcome =
      status === 'cancelled'
        ? 'is cancelled'
        : status === 'success'
          ? 'was delivered before it could be cancelled'
          : 'will be cancelled, unless the attempt that is under way succeeds';
    notice.value = {
      text: `The ${nameOf(delivery)} ${outcome}.`,
      isError: status === 'success',
      link: deliveryLink(delivery.id),
    };
  }

  const dialog = (
    <Dialog
      title={`Cancel ${nameOf(delivery)}?`}
      dismiss="Keep it"
      submit={{ label: `Cancel ${noun}`, isDangerous: true, action }}
    >
      <p>
        No further attempt starts. One that is under way may still succeed.
        {delivery.kind === 'submission' && ' A cancelled order cannot be retried.'}
      </p>
      {risk && <p class="banner warn">{risk} Cancelling here undoes nothing at the receiver.</p>}
    </Dialog>
  );
  return (
    <DialogButton dialog={dialog} {...look}>
      Cancel
    </DialogButton>
  );
}
