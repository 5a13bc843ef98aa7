export function endpointOwners(): string[] {
  return [
    `create table endpoint_owners (
      id text primary key,
      account text not null
    )`,
    'insert into endpoint_owners (id, account) select id, account from endpoints',

    // Only the log remembers a deleted endpoint.
    `insert into endpoint_owners (id, account)
     select endpoint_id, account from (
       select endpoint_id, account,
         row_number() over (partition by endpoint_id order by created_at desc, id desc) as place
       from deliveries
       where endpoint_id is not null and account is not null
         and not exists (select 1 from endpoints where endpoints.id = deliveries.endpoint_id)
     ) as newest_first
     where place = 1`,

    // A send to a deleted endpoint was stored with no account. It takes that of the newest delivery before it:
    // each row with an account begins a stretch. A subquery for each row would read its endpoint's whole log.
    `update deliveries set account = inherited.account
     from (
       select id, account is null as is_missing, max(account) over (partition by endpoint_id, stretch) as account
       from (
         select id, endpoint_id, account,
           count(account) over (partition by endpoint_id order by created_at, account is null, id) as stretch
         from deliveries
         where endpoint_id in (select endpoint_id from deliveries where endpoint_id is not null and account is null)
       ) as stretches
     ) as inherited
     where deliveries.id = inherited.id and inherited.is_missing and inherited.account is not null`,
  ];
}
