import { closedRunsOf, inputOf } from '../client/past-runs';
import type { Runs } from '../client/runs';
import type { DeliveryInput } from '../core/attempt-protocol';
import { invalidField, isRefusal } from '../core/errors';
import { type DeliveryRequest, parseSendRequest } from '../core/request';

/** The request in a run's input, or undefined if it only says to take the delivery from the log. */
export function requestIn(input: unknown): DeliveryRequest | undefined {
  if (typeof input !== 'object' || input === null || Array.isArray(input)) return parseSendRequest(input);
  const { redrive = false, resume = false, ...fields } = input as DeliveryInput;
  if (typeof redrive !== 'boolean') throw invalidField('redrive', 'must be true or false.');
  if ((redrive || resume) && Object.keys(fields).length === 0) return undefined;
  // Temporal's converter has parsed the JSON already, so its digits and key order are gone.
  if ('payload' in fields) throw invalidField('payload', 'a workflow takes the exact text to send as body. Use body.');
  return parseSendRequest(fields);
}

/** A delivery's request as Temporal has it: in the input of its latest run, or after a re-drive of an earlier one. */
export async function findRequest(runs: Runs, id: string): Promise<DeliveryRequest | undefined> {
  const latest = await runs.describe(id);
  if (!latest) return undefined;
  const request = validRequestIn(await inputOf(runs, latest));
  if (request) return request;
  for (const run of (await closedRunsOf(runs, id)).reverse()) {
    const earlier = validRequestIn(await inputOf(runs, run));
    if (earlier) return earlier;
  }
  return undefined;
}

function validRequestIn(input: unknown): DeliveryRequest | undefined {
  try {
    return requestIn(input);
  } catch (error) {
    if (isRefusal(error)) return undefined;
    throw error;
  }
}
