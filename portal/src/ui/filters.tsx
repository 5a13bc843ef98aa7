import type { ComponentChildren, VNode } from 'preact';
import { useLayoutEffect, useRef } from 'preact/hooks';
import { linkToFiltered, navigate, type Params, queryString, useRoute } from '../state/route';

interface FilterFormProps {
  /** The parameters that the form's values stand for. */
  read: (form: FormData) => Params;
  children: ComponentChildren;
}

/** A form whose values live in the address. Its fields take their default values from there. */
export function FilterForm({ read, children }: FilterFormProps): VNode {
  const route = useRoute();
  const form = useRef<HTMLFormElement>(null);
  // After Back or a link, the fields must show the address again, and not what was last typed.
  useLayoutEffect(() => form.current?.reset(), [queryString(route.params)]);

  function apply(event: SubmitEvent): void {
    event.preventDefault();
    navigate(linkToFiltered(route, read(new FormData(event.target as HTMLFormElement))));
  }

  return (
    <search>
      <form ref={form} class="filters" onSubmit={apply}>
        {children}
      </form>
    </search>
  );
}

interface TabsProps {
  label: string;
  param: string;
  /** The first is the default. */
  options: [value: string, label: string][];
}

/** Links that set one parameter of the address. */
export function Tabs({ label, param, options }: TabsProps): VNode {
  const route = useRoute();
  const chosen = route.params[param] ?? options[0]?.[0];
  return (
    <nav class="tabs" aria-label={label}>
      {options.map(([value, name]) => (
        <a key={value} href={linkToFiltered(route, { [param]: value })} aria-current={value === chosen}>
          {name}
        </a>
      ))}
    </nav>
  );
}
