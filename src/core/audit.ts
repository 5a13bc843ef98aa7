export const ACTIONS = [
  'delivery.retry',
  'delivery.cancel',
  'endpoint.create',
  'endpoint.update',
  'endpoint.activate',
  'endpoint.deactivate',
  'endpoint.delete',
  'endpoint.rotate_secret',
  'endpoint.read_secret',
  'account.update',
  'token.create',
  'token.revoke',
  'key.create',
  'key.delete',
  'encryption_key.replace',
  'event_type.put',
  'event_type.delete',
  'job.bulk_retry',
  'job.replay',
  'job.erasure',
  'job.stop',
] as const;

/** Those who have no key or token. */
export const ACTORS = {
  /** A signal that names nobody, as from Temporal's UI or CLI. */
  temporal: 'temporal',
  sdk: 'sdk',
  /** A program that calls `admin` in its own process. */
  embedded: 'embedded',
  /** Whoever ran a command on the database itself. */
  cli: 'cli',
  postrider: 'postrider',
} as const;

/** Names repeat, as when a key is replaced, so the end of its id goes with each. */
export function actorOf(kind: 'key' | 'token', name: string, id: string): string {
  return `${kind}:${name}#${id.slice(-6)}`;
}

export interface Act {
  actor: string;
  action: (typeof ACTIONS)[number];
  /** The id or name of what was acted on. */
  target: string;
  account: string | null;
}

export interface AuditEntry extends Act {
  id: string;
  at: string;
}
