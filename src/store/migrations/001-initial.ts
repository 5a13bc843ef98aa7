/** `bytes` is the engine's binary type. */
export function initial(bytes: string): string[] {
  return [
    `create table accounts (
      id text primary key,
      webhooks_supported integer not null
    )`,

    `create table tokens (
      hash text primary key,
      account text not null,
      expires_at bigint not null
    )`,
    'create index tokens_by_account on tokens (account)',

    `create table endpoints (
      id text primary key,
      account text not null references accounts (id),
      url text not null,
      event_types text,
      policy text,
      max_attempts integer,
      header_names text not null,
      credentials ${bytes} not null,
      active integer not null,
      rate_limit double precision,
      max_concurrency integer,
      gate_at double precision not null default 0,
      ticket_at double precision not null default 0,
      failing_since bigint,
      recovered_at bigint not null default 0,
      created_at bigint not null,
      updated_at bigint not null
    )`,
    'create index endpoints_by_time on endpoints (created_at, id)',
    'create index endpoints_by_account on endpoints (account, created_at, id)',

    `create table deliveries (
      id text primary key,
      kind text not null,
      status text not null,
      reason text,
      url text,
      endpoint_id text,
      account text,
      event_type text,
      reference text,
      policy text not null,
      round integer not null,
      attempt_count integer not null,
      max_attempts integer not null,
      next_attempt_at bigint,
      expires_at bigint,
      may_have_arrived integer not null,
      last_error text,
      result text,
      created_at bigint not null,
      updated_at bigint not null,
      revision integer not null,
      sending_since bigint,
      retried_round integer
    )`,
    // Each index holds the status before the time. A list of several statuses merges one range for each.
    'create index deliveries_by_status on deliveries (status, created_at, id)',
    ...[
      ['reference', 'reference', 'reference is not null'],
      ['event', 'event_type', 'event_type is not null'],
      ['account', 'account', 'account is not null'],
      ['account_event', 'account, event_type', 'account is not null and event_type is not null'],
      ['endpoint', 'endpoint_id', 'endpoint_id is not null'],
      ['endpoint_event', 'endpoint_id, event_type', 'endpoint_id is not null and event_type is not null'],
      ['submission', 'kind', "kind = 'submission'"],
      ['account_submission', 'account, kind', "kind = 'submission'"],
    ].map(
      ([name, columns, rows]) =>
        `create index deliveries_by_${name} on deliveries (${columns}, status, created_at, id) where ${rows}`,
    ),

    `create table requests (
      delivery_id text primary key references deliveries (id) on delete cascade,
      options text not null,
      body ${bytes} not null
    )`,

    `create table attempts (
      delivery_id text not null references deliveries (id) on delete cascade,
      round integer not null,
      number integer not null,
      url text not null,
      started_at bigint not null,
      duration_ms integer not null,
      status_code integer,
      error_code text,
      error_message text,
      may_have_arrived integer not null,
      location text,
      response_body ${bytes},
      primary key (delivery_id, round, number)
    )`,

    `create table endpoint_stats (
      endpoint_id text not null references endpoints (id) on delete cascade,
      hour bigint not null,
      shard integer not null,
      successes integer not null,
      failures integer not null,
      duration_ms bigint not null,
      last_success_at bigint not null,
      primary key (endpoint_id, hour, shard)
    )`,

    `create table failures (
      delivery_id text not null,
      round integer not null,
      destination text not null,
      reason text not null,
      at bigint not null,
      reported integer not null,
      primary key (delivery_id, round)
    )`,
    'create index failures_by_destination on failures (destination, reported, at)',
  ];
}
