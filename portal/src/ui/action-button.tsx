import type { VNode } from 'preact';
import { notice } from '../state/notice';
import { useAction } from '../state/use-action';

interface ActionButtonProps {
  action: () => Promise<unknown>;
  class?: string;
  children: string;
}

/** Acts at once. While busy it is not `disabled`, which would drop the keyboard's focus. */
export function ActionButton({ action, ...props }: ActionButtonProps): VNode {
  const { isBusy, run } = useAction((text) => {
    notice.value = { text, isError: true };
  });
  // By a double click's second half the page may have refreshed, and this button may mean something else.
  const act = ({ detail: clicks }: MouseEvent) => clicks < 2 && run(action);
  return <button type="button" aria-disabled={isBusy} onClick={act} {...props} />;
}
