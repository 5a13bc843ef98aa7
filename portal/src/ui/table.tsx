import type { ComponentChildren, VNode } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import type { Page } from '../../../src/core/page';
import { cursorsOf, linkToPage } from '../state/paging';
import { useRoute } from '../state/route';
import type { Query } from '../state/use-query';
import { Loaded } from './loaded';

const STEADY_MS = 2000;

export interface Column<T> {
  name: string;
  /** `wide` shares the spare width and cuts long text short; `controls` has no visible heading. */
  kind?: 'wide' | 'controls';
  cell: (row: T) => ComponentChildren;
}

interface TableProps<T> {
  label: string;
  query: Query<Page<T>>;
  columns: Column<T>[];
  empty: VNode;
}

/** A page of a list, with links to the pages around it. */
export function PagedTable<T extends { id: string }>({ label, query, columns, empty }: TableProps<T>): VNode {
  return (
    <Loaded query={query}>
      {({ data, nextCursor }) => (
        <>
          {data.length === 0 ? empty : <Table label={label} rows={data} columns={columns} />}
          <Pager nextCursor={nextCursor} />
        </>
      )}
    </Loaded>
  );
}

export function Table<T extends { id: string }>({
  label,
  rows: latest,
  columns,
}: {
  label: string;
  rows: T[];
  columns: Column<T>[];
}): VNode {
  const { rows, hold } = useSteadyRows(latest);
  return (
    <table class="list" aria-label={label} tabIndex={-1} onPointerDownCapture={hold}>
      <thead>
        <tr>
          {columns.map(({ name, kind }) => (
            <th key={name} scope="col">
              <span class={kind === 'controls' ? 'visually-hidden' : undefined}>{name}</span>
            </th>
          ))}
        </tr>
      </thead>
      <tbody>
        {rows.map((row) => (
          <tr key={row.id}>
            {columns.map(({ name, kind, cell }) => (
              <td key={name} class={kind} data-label={name}>
                {cell(row)}
              </td>
            ))}
          </tr>
        ))}
      </tbody>
    </table>
  );
}

/** For a moment after a button is pressed, rows keep their places, so that a second press cannot hit the next one's. */
function useSteadyRows<T extends { id: string }>(latest: T[]): { rows: T[]; hold(event: Event): void } {
  const [held, setHeld] = useState<T[]>();
  useEffect(() => {
    const timer = setTimeout(() => setHeld(undefined), STEADY_MS);
    return () => clearTimeout(timer);
  }, [held]);
  const rows = held?.map((row) => latest.find(({ id }) => id === row.id) ?? row) ?? latest;
  return { rows, hold: ({ target }) => target instanceof HTMLButtonElement && setHeld([...rows]) };
}

export function Pager({ nextCursor }: { nextCursor: string | null }): VNode | null {
  const route = useRoute();
  const cursors = cursorsOf(route);
  if (cursors.length === 0 && !nextCursor) return null;
  const step = (name: string, to: string[]) => (
    <a class="button" href={linkToPage(route, to)}>
      {name}
    </a>
  );
  return (
    <nav class="pager" aria-label="Pages">
      <span>Page {cursors.length + 1}</span>
      {cursors.length > 1 && step('Newest', [])}
      {cursors.length > 0 && step('Newer', cursors.slice(0, -1))}
      {nextCursor && step('Older', [...cursors, nextCursor])}
    </nav>
  );
}

/** A cell's main line, and a quieter one below it. */
export function Lines({ note, children }: { note?: string | null; children: ComponentChildren }): VNode {
  return (
    <>
      <div class="line">{children}</div>
      {note && (
        <div class="line note" title={note}>
          {note}
        </div>
      )}
    </>
  );
}
