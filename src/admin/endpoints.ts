import { z } from 'zod';
import { startDelivery } from '../client/start-once';
import { lockedEndpoint } from '../core/access';
import type { Act } from '../core/audit';
import { OPERATOR_ACCOUNT } from '../core/delivery';
import {
  type Editor,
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
import { hasCode, idempotencyConflict, invalidField, notFound } from '../core/errors';
import { idSchema } from '../core/fields';
import { deliveryId, derivedId, ID_PATTERN, randomId } from '../core/ids';
import type { LineSummary } from '../core/line';
import { resolvePolicy } from '../core/policy-catalog';
import { receiversKey } from '../core/signing';
import { toIso } from '../core/time';
import { validate } from '../core/validate';
import { raiseAlert } from '../sending/alerts';
import type { Services } from '../sending/services';
import type { EndpointChange, EndpointContent } from '../store/endpoints';
import { EMPTY_LINE } from '../store/lines';
import { audited } from './audited';
import { editedBy, patched, replaced } from './endpoint-edits';
import { recheckWaiting } from './recheck';
import { rotated } from './secret-rotation';

export class EndpointOperations {
  /** A merchant's account is not checked here: see `src/api/scope.ts`. */
  constructor(
    private readonly services: Services,
    private readonly editor: Editor = 'operator',
  ) {}

  /** The same operations, as somebody else's. */
  by(editor: Editor): EndpointOperations {
    return new EndpointOperations(this.services, editor);
  }

  /** With a key, a repeat for the same URL returns the endpoint that the first call made, and its secret. */
  async create(input: EndpointInput, idempotencyKey?: string): Promise<SavedEndpoint> {
    if (idempotencyKey === undefined) return this.upsert(randomId('ep'), input);
    const id = derivedId('ep', [input.account, this.editor, idempotencyKey]);
    try {
      return await this.upsert(id, input, { onlyIf: 'unused' });
    } catch (error) {
      if (!hasCode(error, 'invalid_state')) throw error;
      const earlier = await this.services.store.endpoints.find(id);
      if (earlier?.url !== replaced(undefined, input).settings.url) throw idempotencyConflict(id);
      return { ...earlier, secret: await this.secretOf(id) };
    }
  }

  /** A private key never leaves: its public one stands for it. */
  async secretOf(id: string): Promise<string> {
    const endpoint = (await this.services.store.endpoints.recipients([id])).get(id);
    if (!endpoint) throw notFound('endpoint', id);
    if (this.editor === 'merchant' && endpoint.locked) throw lockedEndpoint();
    await audited(this.services, (_, note) => note('endpoint.read_secret', id, endpoint.account));
    return receiversKey(endpoint.credentials().secret);
  }

  /**
   * Creates or replaces the endpoint with this id. Credentials other than headers, and `active`, keep their values if left out.
   * With `onlyIf` it only creates, and otherwise throws `invalid_state`.
   */
  async upsert(id: string, input: EndpointInput, { onlyIf }: { onlyIf?: OnlyIf } = {}): Promise<SavedEndpoint> {
    validate(z.object({ id: idSchema, onlyIf: onlyIfSchema.optional() }), { id, onlyIf });
    const given = validate(endpointInputSchema, input);
    const { before, after, secret } = await this.save(id, given, (current) => replaced(current, given), { onlyIf });
    if (!before) return { ...after, secret: receiversKey(secret) };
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
    await audited(this.services, async ({ endpoints }, note) => {
      const account = await endpoints.delete(id, this.editor === 'merchant');
      if (account === undefined) throw notFound('endpoint', id);
      await note('endpoint.delete', id, account);
    });
    await recheckWaiting(this.services, { endpointId: id });
  }

  /** Returns what the receiver is to verify with from now on. */
  async rotateSecret(
    id: string,
    { secret, overlapMs }: { secret?: string; overlapMs?: number } = {},
  ): Promise<{ secret: string }> {
    const change = await this.save(
      id,
      {},
      (current) => {
        const { settings, credentials } = existing(id, current);
        return { settings, credentials: rotated(credentials, secret, overlapMs) };
      },
      { action: 'endpoint.rotate_secret' },
    );
    return { secret: receiversKey(change.secret) };
  }

  /** Sends a sample webhook, or an event type's example, once and at once, whatever the endpoint's schedule. */
  async sendTest(endpoint: Endpoint, eventType?: string): Promise<{ id: string }> {
    const { runs, catalog, store } = this.services;
    const sample = { type: TEST_EVENT_TYPE, timestamp: toIso(Date.now()), data: { endpointId: endpoint.id } };
    const body =
      eventType === undefined ? JSON.stringify(sample) : (await store.eventTypes.find(eventType))?.exampleText;
    if (!body)
      throw invalidField('eventType', 'has no example in the catalogue. Choose one that has, or leave it out.');
    // It is signed like the real thing, so it says that it is not.
    const content =
      eventType === undefined
        ? { eventType: TEST_EVENT_TYPE }
        : { eventType, reference: TEST_EVENT_TYPE, headers: { 'Postrider-Test': 'true' } };
    const { policy } = resolvePolicy(catalog, 'webhook', endpoint.policy ?? undefined);
    const override = policy.initialDelayMs > 0 ? { policy: { ...policy, initialDelayMs: 0 } } : {};
    const request = { endpointId: endpoint.id, ...content, body, maxAttempts: 1, ...override };
    const id = deliveryId('webhook', request);
    await startDelivery(runs, 'webhook', request, id, endpoint.account);
    return { id };
  }

  private async save(
    id: string,
    patch: EndpointPatch,
    edit: (current: EndpointContent | undefined) => EndpointContent,
    { onlyIf, action }: { onlyIf?: OnlyIf; action?: Act['action'] } = {},
  ): Promise<EndpointChange> {
    const { services, editor: cause } = this;
    if (patch.policy && cause === 'operator') resolvePolicy(services.catalog, 'webhook', patch.policy);
    const change = await audited(services, async ({ endpoints }, note) => {
      const saved = await endpoints.save(id, (current) => editedBy(cause, patch, current, edit(current)), onlyIf);
      for (const each of action ? [action] : actionsOf(saved, patch)) await note(each, id, saved.after.account);
      return saved;
    });
    const { account, url, deactivation } = change.after;
    if (change.before) await services.calls.resend(id);
    if (patch.active === false) await recheckWaiting(services, { endpointId: id });
    // A deactivation for failing is repeated until it has been told.
    const isNews = change.before?.active || (cause === 'failing' && deactivation?.cause === cause);
    if (deactivation && isNews && account !== OPERATOR_ACCOUNT) {
      services.logger.warn({ endpointId: id, cause }, 'endpoint deactivated');
      await raiseAlert(services, 'endpoint.deactivated', `${id}:${deactivation.at}`, {
        endpointId: id,
        account,
        url,
        cause,
      });
    }
    return change;
  }
}

function actionsOf({ before, after }: EndpointChange, { active: _, ...others }: EndpointPatch): Act['action'][] {
  if (!before) return ['endpoint.create'];
  const actions: Act['action'][] = Object.keys(others).length > 0 ? ['endpoint.update'] : [];
  if (before.active !== after.active) actions.push(after.active ? 'endpoint.activate' : 'endpoint.deactivate');
  return actions;
}

function existing(id: string, current: EndpointContent | undefined): EndpointContent {
  if (!current) throw notFound('endpoint', id);
  return current;
}
