import { sha256 } from '../../src/core/ids';

/** A number from 0 to 1 that depends only on its arguments, so that a seed's choices do not depend on timing. */
export function chance(...parts: (string | number)[]): number {
  return Number.parseInt(sha256(parts.join('/')).slice(0, 8), 16) / 2 ** 32;
}

export function pick<T>(options: readonly T[], ...parts: (string | number)[]): T {
  return options[Math.floor(chance(...parts) * options.length)] as T;
}
