import querystring from 'node:querystring';
import { z } from 'zod';
import { OPERATOR_ACCOUNT } from '../core/delivery';
import {
  type Endpoint,
  type EndpointInput,
  type EndpointPatch,
  endpointInputSchema,
  endpointPatchSchema,
} from '../core/endpoint';
import { notFound } from '../core/errors';
import { idSchema } from '../core/fields';
import { ID_PATTERN, randomId } from '../core/ids';
import { resolvePolicy } from '../core/policy-catalog';
import { DAY, toIso } from '../core/time';
import { validate } from '../core/validate';
import { generateSecret } from '../http/signing';
import type { EndpointChange, EndpointContent } from '../store/endpoints';
import { raiseAlert } from './alerts';
import { recheckWaiting } from './recheck';
import type { Services } from './services';

const ROTATION_OVERLAP_MS = DAY;
const MAX_RETIRING_SECRETS = 5;
const TEST_EVENT_TYPE = 'postrider.test';

const DEFAULTS = { eventTypes: null, policy: null, maxAttempts: null, rateLimit: null, maxConcurrency: null };

export class EndpointOperations {
  constructor(private readonly services: Services) {}

  /** The secret is returned here and by `rotateSecret`, and never again. */
  create(input: EndpointInput): Promise<Endpoint & { secret?: string }> {
    return this.upsert(randomId('ep'), input);
  }

  /**
   * Creates or replaces the endpoint with this id; `secret` is in the result only if it was created. A secret or
   * `active` that is left out keeps its value, so that an import can be rerun without undoing what happened since.
   */
  async upsert(id: string, input: EndpointInput): Promise<Endpoint & { secret?: string }> {
    validate(z.object({ id: idSchema }), { id });
    const given = validate(endpointInputSchema, input);
    const { before, after, secret } = await this.save(id, given, (current) => ({
      settings: { ...DEFAULTS, account: given.account, url: given.url, active: current?.settings.active ?? true },
      credentials: { secret: generateSecret(), retiring: [], basicAuth: null, ...current?.credentials, headers: {} },
    }));
    return before ? after : { ...after, secret };
  }

  async update(id: string, patch: EndpointPatch): Promise<Endpoint> {
    return (await this.save(id, validate(endpointPatchSchema, patch), (current) => existing(id, current))).after;
  }

  /** With `account`, another account's endpoint is not found. */
  async read(id: string, account?: string): Promise<Endpoint> {
    const endpoint = ID_PATTERN.test(id) ? await this.services.store.endpoints.find(id) : undefined;
    if (!endpoint || (account !== undefined && endpoint.account !== account)) throw notFound('endpoint', id);
    return endpoint;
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
    await this.services.store.endpoints.save(id, (current) => {
      const { settings, credentials } = existing(id, current);
      const now = Date.now();
      const latest = now + overlapMs;
      const retiring = [...credentials.retiring, { secret: credentials.secret, until: latest }]
        .map((old) => ({ ...old, until: Math.min(old.until, latest) }))
        .filter(({ until }) => until > now)
        .slice(-MAX_RETIRING_SECRETS);
      return { settings, credentials: { ...credentials, secret, retiring } };
    });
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
    return { id: await runs.start('webhook', request) };
  }

  /** For a receiver that answered 410. */
  async deactivateAsGone(id: string): Promise<void> {
    await this.save(id, { active: false }, (current) => existing(id, current), 'gone');
  }

  private async save(
    id: string,
    patch: EndpointPatch,
    base: (current: EndpointContent | undefined) => EndpointContent,
    cause: 'operator' | 'gone' = 'operator',
  ): Promise<EndpointChange> {
    const { services } = this;
    if (patch.policy) resolvePolicy(services.catalog, 'webhook', patch.policy);
    const change = await services.store.endpoints.save(id, (current) => patched(base(current), patch));
    const { account, url, active, updatedAt } = change.after;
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

function patched({ settings, credentials }: EndpointContent, patch: EndpointPatch): EndpointContent {
  const { secret = credentials.secret, headers = credentials.headers, url, ...changes } = patch;
  const given = Object.fromEntries(Object.entries(changes).filter(([, value]) => value !== undefined));
  const address = url === undefined ? { url: settings.url, basicAuth: credentials.basicAuth } : splitLogin(url);
  return {
    settings: { ...settings, ...given, url: address.url },
    credentials: {
      secret,
      retiring: secret === credentials.secret ? credentials.retiring : [],
      headers: headers ?? {},
      basicAuth: address.basicAuth,
    },
  };
}

/** Moves a user and password out of a URL, which is stored and shown in the clear. */
function splitLogin(text: string): { url: string; basicAuth: string | null } {
  const url = new URL(text);
  if (!url.username && !url.password) return { url: text, basicAuth: null };
  const login = Buffer.from(querystring.unescape(`${url.username}:${url.password}`)).toString('base64');
  url.username = '';
  url.password = '';
  return { url: url.href, basicAuth: `Basic ${login}` };
}
