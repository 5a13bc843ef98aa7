import { type RawBuilder, sql } from 'kysely';
import { SECOND } from '../core/time';
import type { Database } from './database';

/** How far ahead a time to send may be reserved. Those who have slept for a ticket may reach further than newcomers. */
const HORIZON_MS = { newcomer: SECOND, ticketHolder: 3 * SECOND };

/**
 * An endpoint's requests a second, across workers. The gate hands out exact times to send, but only for the next
 * moments, so that reservations cannot go stale during an outage and then fire together. Those whom it turns away get
 * a ticket: a time to come back, spaced at the same rate.
 */
export class RateLimits {
  constructor(private readonly database: Database) {}

  reserve(
    endpointId: string,
    perSecond: number,
    hasTicket: boolean,
  ): Promise<{ sendAt: number } | { returnAt: number }> {
    const gap = SECOND / perSecond;
    return this.database.write(async (transaction) => {
      const now = Date.now();
      const endpoint = transaction.updateTable('endpoints').where('id', '=', endpointId);
      const gate = await endpoint
        .set({ gateAt: sql`${laterOf(sql`gate_at`, now)} + ${gap}` })
        .where('gateAt', '<=', now + HORIZON_MS[hasTicket ? 'ticketHolder' : 'newcomer'])
        .returning('gateAt')
        .executeTakeFirst();
      if (gate) return { sendAt: gate.gateAt - gap };
      const ticket = await endpoint
        .set({ ticketAt: sql`${laterOf(sql`ticket_at`, sql`gate_at`)} + ${gap}` })
        .returning('ticketAt')
        .executeTakeFirst();
      // Early, so that a late timer leaves no gap at the gate.
      return { returnAt: ticket ? ticket.ticketAt - gap - HORIZON_MS.newcomer : now };
    });
  }
}

function laterOf(first: RawBuilder<unknown>, second: RawBuilder<unknown> | number): RawBuilder<number> {
  return sql`case when ${first} > ${second} then ${first} else ${second} end`;
}
