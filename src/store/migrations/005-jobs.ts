export function jobs(): string[] {
  return [
    `create table jobs (
      id text primary key,
      type text not null,
      account text,
      by_token integer not null,
      has_ended integer not null,
      created_at bigint not null
    )`,
    'create index jobs_by_time on jobs (created_at, id)',
    'create index jobs_by_account on jobs (account, created_at, id)',
    `insert into meta (name, value) values ('probed_at', '0')`,
  ];
}
