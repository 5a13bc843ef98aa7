/** `bytes` is the engine's binary type. */
export function eventsAndBatches(bytes: string): string[] {
  return [
    `create table events (
      id text primary key,
      account text not null,
      event_type text not null,
      reference text,
      ordering_key text,
      content_type text,
      recipient_count integer not null,
      created_at bigint not null,
      recipients text not null,
      replays text not null default '',
      body ${bytes} not null
    )`,
    'create index events_by_time on events (created_at, id)',
    'create index events_by_account on events (account, created_at, id)',
    'create index events_by_type on events (event_type, created_at, id)',
    'create index events_by_reference on events (reference, created_at, id) where reference is not null',

    'alter table deliveries add column batch_id text',
    'alter table deliveries add column claimed_until bigint',
    'alter table deliveries add column taken_at bigint',
  ];
}
