import { send } from 'postrider/workflow';

/** Not the default queue, where the worker of `npm start`, which has no key, would take these deliveries. */
export const DELIVERY_QUEUE = 'embedded-deliveries';

/** One of your own workflows. It returns the id of a delivery that goes on without it. */
export async function signUp(email: string, crmUrl: string): Promise<string> {
  const payload = { type: 'customer.created', email };
  const { id } = await send({ url: crmUrl, payload }, { taskQueue: DELIVERY_QUEUE });
  return id;
}
