import type { ComponentChildren, VNode } from 'preact';
import { isNotFound } from '../api/http';
import { type Query, refreshQueries } from '../state/use-query';

export function Empty({ title, children }: { title: string; children: ComponentChildren }): VNode {
  return (
    <div class="empty">
      <strong>{title}</strong>
      <p>{children}</p>
    </div>
  );
}

interface LoadedProps<T> {
  query: Query<T>;
  /** What to show if the server knows no such thing. */
  missing?: VNode;
  children: (data: T) => ComponentChildren;
}

/** A query's data, or why there is none. Data outlasts a failed refresh, under a warning. */
export function Loaded<T>({ query: { data, error }, missing, children }: LoadedProps<T>): VNode {
  if (missing && isNotFound(error)) return missing;
  return (
    <>
      {error && (
        <div class={`banner ${data ? 'warn' : 'bad'}`} role="alert">
          <p>
            <strong>{data ? 'This may be out of date.' : 'This could not be loaded.'}</strong> {error.message}
          </p>
          <button type="button" onClick={refreshQueries}>
            Try again
          </button>
        </div>
      )}
      {data !== undefined
        ? children(data)
        : !error && (
            <p class="loading" role="status">
              Loading…
            </p>
          )}
    </>
  );
}
