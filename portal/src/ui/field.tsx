import { type ComponentChildren, createContext, type InputHTMLAttributes, type VNode } from 'preact';
import { useContext, useId } from 'preact/hooks';

/** Why a form was refused, and the name of the field at fault if it has that field. */
export interface Fault {
  name?: string;
  text: string;
}

export const FaultContext = createContext<Fault | undefined>(undefined);

/** The API's messages start with the field at fault. This finds that field in the form, and gives it the focus. */
export function faultIn(form: HTMLFormElement | null | undefined, message: string): Fault {
  const [, name = '', part, text = ''] = /^(\w+)(?:\.(\S+))?: (.*)$/s.exec(message) ?? [];
  const own = form?.elements.namedItem(`${name}.${part}`);
  const control = own ?? form?.elements.namedItem(name);
  if (!(control instanceof HTMLElement)) return { text: message };
  control.closest('details')?.setAttribute('open', '');
  control.focus();
  if (own) return { name: `${name}.${part}`, text };
  return { name, text: part && !/^\d+$/.test(part) ? `${part} ${text}` : text };
}

interface Described {
  label: string;
  hint?: string;
}

interface FieldProps extends Described {
  name: string;
  /** Renders the control, with the attributes that tie it to its label and hint. */
  children: (ties: {
    id: string;
    name: string;
    'aria-describedby'?: string;
    'aria-invalid'?: boolean;
  }) => ComponentChildren;
}

function Field({ name, label, hint, children }: FieldProps): VNode {
  const id = useId();
  const fault = useContext(FaultContext);
  const isAtFault = fault?.name === name;
  const noteId = hint || isAtFault ? `${id}-note` : undefined;
  return (
    <div class="field">
      <label for={id}>{label}</label>
      {children({ id, name, 'aria-describedby': noteId, 'aria-invalid': isAtFault || undefined })}
      {isAtFault ? (
        <small id={noteId} class="fault" role="alert">
          {label}: {fault.text}
        </small>
      ) : (
        hint && <small id={noteId}>{hint}</small>
      )}
    </div>
  );
}

export function TextArea({
  defaultValue,
  placeholder,
  ...field
}: Described & { name: string; defaultValue?: string; placeholder?: string }): VNode {
  return (
    <Field {...field}>
      {(ties) => (
        <textarea rows={2} spellcheck={false} defaultValue={defaultValue} placeholder={placeholder} {...ties} />
      )}
    </Field>
  );
}

export function Input({
  name,
  label,
  hint,
  ...input
}: Described & { name: string } & InputHTMLAttributes<HTMLInputElement>): VNode {
  return (
    <Field name={name} label={label} hint={hint}>
      {(ties) => <input autocomplete="off" autocapitalize="off" spellcheck={false} {...ties} {...input} />}
    </Field>
  );
}

interface SelectProps extends Described {
  name: string;
  initial?: string;
  options: [value: string, label: string][];
  onChange?(value: string): void;
}

/** `defaultSelected`, which Preact's types lack, is what a form's reset goes back to. */
export function Select({ initial, options, onChange, ...described }: SelectProps): VNode {
  return (
    <Field {...described}>
      {(ties) => (
        <select onChange={(event) => onChange?.(event.currentTarget.value)} {...ties}>
          {options.map(([value, label]) => (
            <option key={value} value={value} {...{ defaultSelected: value === initial }}>
              {label}
            </option>
          ))}
        </select>
      )}
    </Field>
  );
}

export function textOf(form: FormData, name: string): string {
  return String(form.get(name) ?? '').trim();
}
