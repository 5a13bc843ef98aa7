import type { VNode } from 'preact';
import { useEffect } from 'preact/hooks';
import { SECOND } from '../../../src/core/time';
import { notice } from '../state/notice';

const SHOWN_MS = 8 * SECOND;

function dismiss(): void {
  notice.value = null;
}

/** An error stays until it is dismissed. The region is always there, or screen readers would miss its first text. */
export function Toast(): VNode {
  const shown = notice.value;
  useEffect(() => {
    if (!shown || shown.isError) return;
    const timer = setTimeout(dismiss, SHOWN_MS);
    return () => clearTimeout(timer);
  }, [shown]);

  return (
    <div class="toast" role="status">
      {shown && (
        <div class={`banner ${shown.isError ? 'bad' : 'good'}`}>
          <p>
            {shown.text} {shown.link && shown.link !== location.hash && <a href={shown.link}>Follow it</a>}
          </p>
          <button type="button" class="small" onClick={dismiss}>
            Dismiss
          </button>
        </div>
      )}
    </div>
  );
}
