import type { VNode } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import { SECOND } from '../../../src/core/time';
import { notice } from '../state/notice';

export function CopyButton({ text, what }: { text: string; what: string }): VNode | null {
  const [isCopied, setCopied] = useState(false);
  useEffect(() => {
    const timer = setTimeout(() => setCopied(false), 2 * SECOND);
    return () => clearTimeout(timer);
  }, [isCopied]);

  // Browsers offer the clipboard only over HTTPS and on loopback.
  if (!navigator.clipboard) return null;
  const copy = () =>
    navigator.clipboard.writeText(text).then(
      () => setCopied(true),
      () => {
        notice.value = { text: 'The browser refused to copy. Select the text and copy it.', isError: true };
      },
    );
  return (
    <button type="button" class="small" aria-live="polite" onClick={copy}>
      {isCopied ? 'Copied' : 'Copy'}
      <span class="visually-hidden"> {what}</span>
    </button>
  );
}
