import type { VNode } from 'preact';

/** Someone else's text, character for character. */
export function Verbatim({ text }: { text: string }): VNode {
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: a long text scrolls, and the keyboard must be able to scroll it
    <pre tabIndex={0}>{text}</pre>
  );
}
