import { type ComponentChildren, createContext, isValidElement, type VNode } from 'preact';
import { useContext, useId, useLayoutEffect, useRef, useState } from 'preact/hooks';
import { dialogs, openDialog } from '../state/dialog';
import { useAction } from '../state/use-action';
import { type Fault, FaultContext, faultIn } from './field';

const RemoveContext = createContext(() => {});

export function OpenDialogs(): VNode {
  const removerOf = (id: number) => () => {
    dialogs.value = dialogs.value.filter((open) => open.id !== id);
  };
  return (
    <>
      {dialogs.value.map(({ id, element }) => (
        <RemoveContext.Provider key={id} value={removerOf(id)}>
          {element}
        </RemoveContext.Provider>
      ))}
    </>
  );
}

export function DialogButton({ dialog, ...props }: { dialog: VNode; class?: string; children: string }): VNode {
  return <button type="button" aria-haspopup="dialog" onClick={() => openDialog(dialog)} {...props} />;
}

interface DialogProps {
  title: string;
  /** The words on the button that only closes. */
  dismiss?: string;
  /** The dialog closes once `action` succeeds, and stays to show why it failed. It may return the next dialog. */
  submit?: { label: string; isDangerous?: boolean; action: (form: FormData) => Promise<unknown> };
  children: ComponentChildren;
}

/** A modal form, to be given to a `DialogButton`. */
export function Dialog({ title, dismiss = 'Cancel', submit, children }: DialogProps): VNode {
  const dialog = useRef<HTMLDialogElement>(null);
  const remove = useContext(RemoveContext);
  const titleId = useId();
  const [fault, setFault] = useState<Fault>();
  const { isBusy, run } = useAction((message) => setFault(faultIn(dialog.current?.querySelector('form'), message)));
  useLayoutEffect(() => {
    dialog.current?.showModal();
    // The browser would give the focus to a long form's scrolling body.
    dialog.current?.querySelector<HTMLElement>('input, select, textarea')?.focus();
  }, []);
  // Closing through the element gives the focus back to the button that opened it.
  const close = () => dialog.current?.close();

  function onSubmit(event: SubmitEvent): void {
    event.preventDefault();
    const form = new FormData(event.target as HTMLFormElement);
    void run(async () => {
      setFault(undefined);
      const next = await submit?.action(form);
      close();
      if (isValidElement(next)) openDialog(next);
    });
  }

  return (
    <dialog ref={dialog} aria-labelledby={titleId} onClose={remove}>
      <form onSubmit={onSubmit} onClickCapture={ignoreSecondClick}>
        <h2 id={titleId}>{title}</h2>
        <div class="dialog-body">
          <FaultContext.Provider value={fault}>{children}</FaultContext.Provider>
        </div>
        {fault && !fault.name && (
          <p class="banner bad" role="alert">
            {fault.text}
          </p>
        )}
        <div class="actions">
          <button type="button" onClick={close}>
            {dismiss}
          </button>
          {submit && (
            <button type="submit" class={submit.isDangerous ? 'danger' : 'primary'} aria-disabled={isBusy}>
              {submit.label}
            </button>
          )}
        </div>
      </form>
    </dialog>
  );
}

/** The second half of a double click may land on a dialog that its first half has opened. */
function ignoreSecondClick(event: MouseEvent): void {
  if (event.detail < 2 || !(event.target instanceof HTMLButtonElement)) return;
  event.preventDefault();
  event.stopPropagation();
}
