/** Answers after which an order may exist: any but a 4xx, unless it named the order. */
const IN_DOUBT = `(status_code >= 500 or status_code between 300 and 399 or error_code = 'malformed_response')`;
const ORDERS = `select id from deliveries where kind = 'submission'`;
/** As far back as release 0.1.0 looked for terminated runs. */
const LOOK_BACK_MS = 2 * 3_600_000;

export function doubtAndAgreement(): string[] {
  return [
    `update attempts set may_have_arrived = 1 where ${IN_DOUBT} and delivery_id in (${ORDERS})`,
    `update deliveries set may_have_arrived = 1 where kind = 'submission' and may_have_arrived = 0
      and exists (select 1 from attempts where delivery_id = deliveries.id and attempts.may_have_arrived = 1)`,

    'alter table deliveries add column pending_retry text',
    `update deliveries set pending_retry = '{"ifRound":' || round || '}' where retried_round = round`,
    // A rename, since dropping a column has SQLite rewrite the whole table.
    'alter table deliveries rename column retried_round to announcement_owed',
    'update deliveries set announcement_owed = null where announcement_owed is not null',
    `update deliveries set announcement_owed = 0 where status = 'permanently_failed' and reason = 'terminated'`,
    'create index deliveries_unannounced on deliveries (id) where announcement_owed = 1',

    `insert into meta (name, value) values ('compared_until', '${Date.now() - LOOK_BACK_MS}')`,
  ];
}
