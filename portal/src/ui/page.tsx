import type { ComponentChildren, VNode } from 'preact';
import { useLayoutEffect } from 'preact/hooks';
import { linkTo } from '../state/route';

interface PageHeaderProps {
  title: string;
  lead?: ComponentChildren;
  /** The page's actions. */
  children?: ComponentChildren;
}

export function PageHeader({ title, lead, children }: PageHeaderProps): VNode {
  useLayoutEffect(() => {
    document.title = `${title} · Postrider`;
  }, [title]);
  return (
    <div class="page-header">
      <div>
        <h1>{title}</h1>
        {lead && <p class="lead">{lead}</p>}
      </div>
      <div class="actions">{children}</div>
    </div>
  );
}

export function NotFound({ what }: { what: string }): VNode {
  return (
    <PageHeader
      title={`No such ${what}`}
      lead={
        <span>
          It does not exist, has been removed, or is not yours to see. Check the address, or{' '}
          <a href={linkTo('/')}>go to the history</a>.
        </span>
      }
    />
  );
}

export function Card(props: { title: string; aside?: ComponentChildren; children: ComponentChildren }): VNode {
  return (
    <section class="card">
      <div class="card-header">
        <h2>{props.title}</h2>
        {props.aside}
      </div>
      {props.children}
    </section>
  );
}

/** Names and values. One without a value is left out. */
export function Facts({
  facts,
  class: layout = 'facts',
}: {
  facts: Record<string, ComponentChildren>;
  class?: string;
}): VNode {
  return (
    <dl class={layout}>
      {Object.entries(facts)
        .filter(([, value]) => value)
        .map(([name, value]) => (
          <div key={name}>
            <dt>{name}</dt>
            <dd>{value}</dd>
          </div>
        ))}
    </dl>
  );
}
