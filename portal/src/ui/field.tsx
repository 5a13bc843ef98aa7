import type { ComponentChildren, InputHTMLAttributes, VNode } from 'preact';
import { useId } from 'preact/hooks';

interface Described {
  label: string;
  hint?: string;
}

interface FieldProps extends Described {
  /** Renders the control, with the attributes that tie it to its label and hint. */
  children: (ties: { id: string; 'aria-describedby'?: string }) => ComponentChildren;
}

export function Field({ label, hint, children }: FieldProps): VNode {
  const id = useId();
  const hintId = hint && `${id}-hint`;
  return (
    <div class="field">
      <label for={id}>{label}</label>
      {children({ id, 'aria-describedby': hintId })}
      {hint && <small id={hintId}>{hint}</small>}
    </div>
  );
}

export function Input({ label, hint, ...input }: Described & InputHTMLAttributes<HTMLInputElement>): VNode {
  return (
    <Field label={label} hint={hint}>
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
export function Select({ name, initial, options, onChange, ...described }: SelectProps): VNode {
  return (
    <Field {...described}>
      {(ties) => (
        <select name={name} onChange={(event) => onChange?.(event.currentTarget.value)} {...ties}>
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
