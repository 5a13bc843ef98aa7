export function merchants(): string[] {
  return [
    `alter table tokens add column access text not null default 'retry'`,
    'alter table endpoints add column filter text',
    'alter table endpoints add column description text',
    `alter table endpoints add column metadata text not null default '{}'`,
    'alter table endpoints add column locked integer not null default 1',
    'alter table endpoints add column merchant_guarded integer not null default 0',
    'alter table endpoints add column deactivation text',
    `alter table endpoints add column search_text text not null default ''`,
    `update endpoints set search_text = lower(url || ' ' || account)`,
    'alter table deliveries add column cancel_asked_in integer',
    'alter table jobs add column scope text',
    `create table event_types (
      name text primary key,
      description text not null,
      example text
    )`,
  ];
}
