import { OPERATOR_ACCOUNT } from './delivery';
import { derivedId } from './ids';
import type { Job } from './job';

/** What an erasure covers: all that the account was sent, or what has this reference. */
export interface ErasureScope {
  account: string;
  reference?: string;
}

export const ERASURE_STAGES = ['drain', 'deliveries', 'events', 'alertEvents', 'alerts', 'copies', 'runs'] as const;

/** How far an erasure has come. It is in its workflow's history, so it holds nothing of what is erased. */
export interface ErasureProgress extends Pick<Job, 'retried'> {
  stage: (typeof ERASURE_STAGES)[number] | null;
  cursor?: string;
  pauseMs?: number;
}

/** A reference may itself be personal, so a tombstone has only its hash. */
export function tombstoneOf(account: string, reference: string | null = null): string {
  return derivedId('scope/', [account, reference]);
}

/** Whether this request is in the scope, or is an alert about something that is. */
export function concerns(
  { account, reference }: ErasureScope,
  request: { account?: string | null; reference?: string | null; body: string },
): boolean {
  const subjects = [request, request.account === OPERATOR_ACCOUNT ? dataOfAlert(request.body) : undefined];
  return subjects.some(
    (each) => each?.account === account && (reference === undefined || each.reference === reference),
  );
}

function dataOfAlert(body: string): Partial<ErasureScope> | undefined {
  try {
    return JSON.parse(body).data;
  } catch {
    return undefined;
  }
}
