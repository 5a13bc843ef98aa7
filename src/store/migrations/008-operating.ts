export function operating(): string[] {
  const now = Date.now();
  return [
    `create table operator_keys (
      id text primary key,
      name text not null,
      role text not null,
      hash text not null unique,
      created_at bigint not null
    )`,

    `create table audit (
      id text primary key,
      actor text not null,
      action text not null,
      target text not null,
      account text,
      created_at bigint not null
    )`,
    'create index audit_by_time on audit (created_at, id)',
    'create index audit_by_account on audit (account, created_at, id)',
    'create index audit_by_target on audit (target, created_at, id)',

    'create table tombstones (name text primary key, erased_at bigint not null)',
    'create table doomed_runs (workflow_id text primary key)',
    `insert into meta (name, value) values ('events_stored_since', '${now}')`,

    'alter table events add column traceparent text',

    'alter table endpoints add column failures_since bigint',
    'alter table endpoints add column has_lapsed integer not null default 0',
    'alter table endpoints add column missed_since bigint',
    `update endpoints set failures_since = ${now} where failing_since is not null`,
    `update endpoints set missed_since = case when failing_since < updated_at then failing_since else updated_at end
      where active = 0`,
    `create index endpoints_nearly_failing on endpoints (failures_since)
      where failures_since is not null and failing_since is null and active = 1`,
    'create index endpoints_recovered on endpoints (id) where recovered_at > failing_since',
    'create index endpoints_lapsed on endpoints (id) where has_lapsed = 1',
  ];
}
