import { ACTORS, type Act } from '../../../src/core/audit';

export const ACTION_LABELS: Record<Act['action'], string> = {
  'delivery.retry': 'Retried',
  'delivery.cancel': 'Cancelled',
  'endpoint.create': 'Created an endpoint',
  'endpoint.update': 'Changed an endpoint',
  'endpoint.activate': 'Activated an endpoint',
  'endpoint.deactivate': 'Deactivated an endpoint',
  'endpoint.delete': 'Deleted an endpoint',
  'endpoint.rotate_secret': 'Rotated a secret',
  'endpoint.read_secret': 'Read a secret',
  'account.update': 'Changed an account',
  'token.create': 'Made a token',
  'token.revoke': "Revoked an account's tokens",
  'key.create': 'Made a key',
  'key.delete': 'Deleted a key',
  'encryption_key.replace': 'Replaced the encryption key',
  'event_type.put': 'Described an event type',
  'event_type.delete': 'Deleted an event type',
  'job.bulk_retry': 'Started a bulk retry',
  'job.replay': 'Started a replay',
  'job.erasure': 'Started an erasure',
  'job.stop': 'Stopped a job',
};

const UNNAMED = new Map<string, string>([
  [ACTORS.temporal, 'a signal through Temporal'],
  [ACTORS.sdk, 'a program with the SDK'],
  [ACTORS.embedded, 'the program that embeds Postrider'],
  [ACTORS.cli, 'a command on the database'],
  [ACTORS.postrider, 'Postrider itself'],
  ['sender', 'the sender'],
]);

export function describeActor(actor: string): string {
  return UNNAMED.get(actor) ?? actor.replace(/^(key|token|workflow):/, 'the $1 ');
}
