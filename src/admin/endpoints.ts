import { z } from 'zod';
import { startDelivery } from '../client/start-once';
import { OPERATOR_ACCOUNT } from '../core/delivery';
import {
  type Endpoint,
  type EndpointInput,
  type EndpointPatch,
  endpointInputSchema,
  endpointPatchSchema,
  type OnlyIf,
  onlyIfSchema,
  type SavedEndpoint,
  TEST_EVENT_TYPE,
} from '../core/endpoint';
import { notFound } from '../core/errors';
import { idSchema } from '../core/fields';
import { deliveryId, ID_PATTERN, randomId } from '../core/ids';
import type { LineSummary } from '../core/line';
import { resolvePolicy } from '../core/policy-catalog';
import { DAY, toIso } from '../core/time';
import { validate } from '../core/validate';
import { generateSecret } from '../http/signing';
import { raiseAlert } from '../sending/alerts';
import type { Services } from '../sending/services';
import type { EndpointChange, EndpointContent } from '../store/endpoints';
import { EMPTY_LINE } from '../store/lines';
import { patched, replaced, rotated } from './endpoint-edits';
import { recheckWaiting } from './recheck';

const ROTATION_OVERLAP_MS = DAY;

export class EndpointOperations {
  constructor(private readonly services: Services) {}

  /** The secret is returned here and by `rotateSecret`, and never again. */
  create(input: EndpointInput): Promise<SavedEndpoint> {
    return this.upsert(randomId('ep'), input);
  }

  /**
   * Creates or replaces the endpoint with this id. A secret, a password or `active` that is left out keeps its value.
   * With `onlyIf` it only creates, and otherwise throws `invalid_state`.
   */
  async upsert(id: string, input: EndpointInput, { onlyIf }: { onlyIf?: OnlyIf } = {}): Promise<SavedEndpoint> {
    validate(z.object({ id: idSchema, onlyIf: onlyIfSchema.optional() }), { id, onlyIf });
    const given = validate(endpointInputSchema, input);
    const { before, after, secret } = await this.save(id, given, (current) => replaced(current, given), { onlyIf });
    if (!before) return { ...after, secret };
    return (given.secret ?? secret) === secret ? after : { ...after, secretIgnored: true };
  }

  async update(id: string, patch: EndpointPatch): Promise<Endpoint> {
    const given = validate(endpointPatchSchema, patch);
    return (await this.save(id, given, (current) => patched(existing(id, current), given))).after;
  }

  /** With `account`, another account's endpoint is not found. */
  async read(id: string, account?: string): Promise<Endpoint> {
    const endpoint = ID_PATTERN.test(id) ? await this.services.store.endpoints.find(id) : undefined;
    if (!endpoint || (account !== undefined && endpoint.account !== account)) throw notFound('endpoint', id);
    return endpoint;
  }

  async lineOf({ id }: Pick<Endpoint, 'id'>): Promise<LineSummary> {
    return (await this.services.store.lines.summaries(id)).get(id) ?? EMPTY_LINE;
  }

  async delete(id: string): Promise<void> {
    if (!(await this.services.store.endpoints.delete(id))) throw notFound('endpoint', id);
    await recheckWaiting(this.services, { endpointId: id });
  }

  /** The old secret goes on signing beside the new one for `overlapMs`. With 0, every earlier secret stops at once. */
  async rotateSecret(
    id: string,
    { secret = generateSecret(), overlapMs = ROTATION_OVERLAP_MS } = {},
  ): Promise<{ secret: string }> {
    await this.services.store.endpoints.save(id, (current) => rotated(existing(id, current), secret, overlapMs));
    return { secret };
  }

  /** Sends a sample webhook, once and at once, whatever the endpoint's schedule. */
  async sendTest(endpoint: Endpoint): Promise<{ id: string }> {
    const { runs, catalog } = this.services;
    const body = JSON.stringify({
      type: TEST_EVENT_TYPE,
      timestamp: toIso(Date.now()),
      data: { endpointId: endpoint.id },
    });
    const { policy } = resolvePolicy(catalog, 'webhook', endpoint.policy ?? undefined);
    const override = policy.initialDelayMs > 0 ? { policy: { ...policy, initialDelayMs: 0 } } : {};
    const request = { endpointId: endpoint.id, eventType: TEST_EVENT_TYPE, body, maxAttempts: 1, ...override };
    const id = deliveryId('webhook', request);
    await startDelivery(runs, 'webhook', request, id, endpoint.account);
    return { id };
  }

  /** For a receiver that answered 410. */
  async deactivateAsGone(id: string): Promise<void> {
    const patch = { active: false };
    await this.save(id, patch, (current) => patched(existing(id, current), patch), { cause: 'gone' });
  }

  private async save(
    id: string,
    patch: EndpointPatch,
    edit: (current: EndpointContent | undefined) => EndpointContent,
    { cause = 'operator', onlyIf }: { cause?: 'operator' | 'gone'; onlyIf?: OnlyIf } = {},
  ): Promise<EndpointChange> {
    const { services } = this;
    if (patch.policy) resolvePolicy(services.catalog, 'webhook', patch.policy);
    const change = await services.store.endpoints.save(id, edit, onlyIf);
    const { account, url, active, updatedAt } = change.after;
    if (change.before) await services.calls.resend(id);
    if (patch.active === false) await recheckWaiting(services, { endpointId: id });
    if (change.before?.active && !active && account !== OPERATOR_ACCOUNT) {
      services.logger.warn({ endpointId: id, cause }, 'endpoint deactivated');
      await raiseAlert(services, 'endpoint.deactivated', `${id}:${updatedAt}`, { endpointId: id, account, url, cause });
    }
    return change;
  }
}

function existing(id: string, current: EndpointContent | undefined): EndpointContent {
  if (!current) throw notFound('endpoint', id);
  return current;
}
