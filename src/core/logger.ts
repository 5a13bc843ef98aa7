import { printable } from './printable';

type LogMethod = (fields: Record<string, unknown>, message: string) => void;

/** The part of pino's interface that Postrider uses. No secret, header or body is ever passed to it. */
export interface Logger {
  debug: LogMethod;
  info: LogMethod;
  warn: LogMethod;
  error: LogMethod;
}

/** What every line about a delivery can be found by. JSON alone would leave some escapes alive. */
export function about({
  id,
  account,
  reference,
}: {
  id: string;
  account: string | null;
  reference?: string | null;
}): Record<string, unknown> {
  return { id, account: account && printable(account), reference: reference && printable(reference) };
}
