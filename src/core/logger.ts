import type { DeliveryState } from './delivery';

type LogMethod = (fields: Record<string, unknown>, message: string) => void;

/** The part of pino's interface that Postrider uses. No secret, header or body is ever passed to it. */
export interface Logger {
  debug: LogMethod;
  info: LogMethod;
  warn: LogMethod;
  error: LogMethod;
}

/** What every line about a delivery can be found by. */
export function about({ id, account, reference }: DeliveryState): Record<string, unknown> {
  return { id, account, reference };
}
