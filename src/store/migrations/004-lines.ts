export function lines(): string[] {
  return [
    `create table lines (
      destination text primary key,
      held_until bigint not null default 0,
      last_start_at double precision not null default 0,
      silent_ms integer not null default 0,
      bottleneck text not null default 'concurrency',
      touched_at bigint not null default 0
    )`,
    `insert into lines (destination, last_start_at)
     select id, gate_at - 1000 / rate_limit from endpoints where rate_limit is not null and gate_at > 0`,
    'alter table endpoints drop column gate_at',
    'alter table endpoints drop column ticket_at',

    `create table places (
      delivery_id text primary key references deliveries (id) on delete cascade,
      destination text not null,
      stage text not null,
      rank integer not null,
      due_at bigint not null,
      called_at bigint not null default 0,
      ordering_key text,
      position bigint not null default 0
    )`,
    'create index places_in_line on places (destination, stage, rank, due_at, delivery_id)',
    'create index places_by_key on places (destination, ordering_key, position) where ordering_key is not null',

    'alter table deliveries add column ordering_key text',
    'alter table deliveries add column has_place integer',
    'alter table deliveries add column look_again_at bigint',
    `insert into meta (name, value) values ('orders_compared_until', '0')`,
  ];
}
